# Runs compose.yaml's speech servers on the host's NVIDIA card.
x-cuda: &cuda
  build:
    dockerfile: deploy/Dockerfile.cuda
  deploy:
    resources:
      reservations:
        devices:
          - driver: nvidia
            count: 1
            capabilities: [gpu]

services:
  speech-1: *cuda
  speech-2: *cuda
