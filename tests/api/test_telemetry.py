import os
import subprocess
import sys


def test_onnxruntime_is_told_not_to_report_before_it_is_imported():
    program = "import firstword, os, sys; print(os.environ['ORT_DISABLE_TELEMETRY'], 'onnxruntime' in sys.modules)"
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment, text=True) == "1 False\n"
