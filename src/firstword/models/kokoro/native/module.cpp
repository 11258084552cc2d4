// The extension's Python interface. Arguments are checked here, and the GIL is released for all arithmetic.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <stdexcept>

#include "rendering.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace firstword {
namespace {

using Input = nb::ndarray<const float, nb::c_contig, nb::device::cpu>;
using Cores = nb::ndarray<const int32_t, nb::shape<1>, nb::device::cpu>;
using Output = nb::ndarray<nb::numpy, float, nb::ndim<1>>;

constexpr size_t kWeightBytes = size_t(512) << 20;

void require(bool condition, const char* message) {
    if (!condition) throw std::invalid_argument(message);
}

Output to_array(std::vector<float> values) {
    auto* owned = new std::vector<float>(std::move(values));
    const nb::capsule owner(owned, [](void* vector) noexcept { delete static_cast<std::vector<float>*>(vector); });
    return Output(owned->data(), {owned->size()}, owner);
}

const Kernels& kernels_named(const std::string& name) {
    for (const Kernels* const* path = supported_kernels(); *path; path++)
        if (name == (*path)->name) return **path;
    throw std::invalid_argument("this processor cannot run " + name);
}

struct Model {
    Model(const std::string& path, int32_t threads, const nb::callable& read)
        : kernels(kernels_named(path)), store(kWeightBytes) {
        require(threads > 0, "there must be a thread");
        const nb::gil_scoped_release release;
        const Lease team(&threads);
        const Device together{kernels, *team};
        const Loader load{together, store, [&](const std::string& name) {
                              const nb::gil_scoped_acquire acquire;
                              const Input array = nb::cast<Input>(read(name));
                              return Tensor{{array.data(), array.data() + array.size()},
                                            {array.shape_ptr(), array.shape_ptr() + array.ndim()}};
                          }};
        acoustic.emplace(load);
        generator.emplace(load);
    }

    const Kernels& kernels;
    WeightStore store;
    std::optional<AcousticModel> acoustic;
    std::optional<Generator> generator;
};

std::shared_ptr<Phrase> prepare(Model& model, const std::vector<int>& ids, const Input& style, float speed,
                                const Cores& cores) {
    require(!ids.empty() && ids.size() <= AcousticModel::kMaxIds, "a phrase has 1 to 512 ids");
    for (int id : ids) require(id >= 0 && id < AcousticModel::kSymbols, "an id is outside the vocabulary");
    require(style.size() == 2 * kStyle, "a style has 256 values");
    require(speed >= 0.25f, "the speed is under 0.25");
    const nb::gil_scoped_release release;
    return std::make_shared<Phrase>((*model.acoustic)({model.kernels, *Lease(cores.data())}, ids, style.data(), speed));
}

struct Stream {
    Stream(Model& model, std::shared_ptr<Phrase> phrase, int first_frame, int end_frame,
           const std::optional<Input>& statistics)
        : model(model) {
        require(0 <= first_frame && first_frame < end_frame && end_frame <= phrase->features.rows,
                "the frames are outside the phrase");
        require(!statistics || int(statistics->size()) == model.generator->statistics_size,
                "the statistics have the wrong size");
        std::vector<float> values;
        if (statistics) values.assign(statistics->data(), statistics->data() + statistics->size());
        rendering.emplace(*model.generator, std::move(phrase), first_frame, end_frame, std::move(values));
    }

    Output render(int samples, const Cores& cores) {
        std::vector<float> out;
        {
            const nb::gil_scoped_release release;
            const std::lock_guard<std::mutex> lock(mutex);
            out.resize(std::clamp(samples, 0, rendering->remaining()));
            rendering->render({model.kernels, *Lease(cores.data())}, int(out.size()), out.data());
        }
        return to_array(std::move(out));
    }

    Model& model;
    std::optional<Rendering> rendering;
    std::mutex mutex;
};

// A matrix to multiply vectors by, since NumPy's product would wake a second pool of spinning threads.
struct Projection {
    Projection(Model& model, const Input& weights) : model(model), store(weights.size() * 4 + (1 << 20)) {
        require(weights.ndim() == 2 && weights.size(), "the weights are not a matrix");
        inputs = int(weights.shape(0)), outputs = int(weights.shape(1));
        const int32_t one = 1;
        linear = Linear({model.kernels, *Lease(&one)}, store,
                        {weights.data(), outputs, inputs, 1, 1, size_t(outputs), 0}, nullptr);
    }

    Output apply(const Input& vector) const {
        require(int(vector.size()) == inputs, "the vector has the wrong size");
        std::vector<float> row(linear.depth()), out(linear.width());
        std::copy_n(vector.data(), inputs, row.begin());
        linear.apply(model.kernels, row.data(), out.data());
        out.resize(outputs);
        return to_array(std::move(out));
    }

    Model& model;
    WeightStore store;
    Linear linear;
    int inputs, outputs;
};

// Repeats one product of this shape on this thread, so that a profile can time the kernels at their peak.
void multiply(const std::string& path, int bits, int rows, int inputs, int outputs, int repeats) {
    const Kernels& kernels = kernels_named(path);
    require(bits == 16 || (bits == 8 && kernels.has_int8), "this path has no product of that many bits");
    require(std::min({rows, inputs, outputs}) > 0 && std::max({rows, inputs, outputs}) <= 4096, "the shape is wrong");
    const nb::gil_scoped_release release;
    const int32_t one = 1;
    const Lease team(&one);
    const Device device{kernels, *team};
    const std::vector<float> ones(size_t(round_up(inputs, kRowAlign)) * outputs, 1.f);
    WeightStore store(ones.size() * 4 + (1 << 20));
    const Linear linear(device, store, WeightView::conv(ones.data(), outputs, inputs, 1), nullptr, bits);
    const QuantisedRows input = linear.quantise(device, rows, [&](int, float*) { return ones.data(); });
    Matrix out(rows, linear.width());
    for (int i = 0; i < repeats; i++) linear.multiply(device, input, out[0], out.width);
}

}  // namespace
}  // namespace firstword

NB_MODULE(_native, m) {
    using namespace firstword;
    nb::set_leak_warnings(false);  // A process may exit while a stream is open.

    m.def("paths", [] {
        std::vector<std::string> names;
        for (const Kernels* const* path = supported_kernels(); *path; path++) names.push_back((*path)->name);
        return names;
    });

    m.def("multiply", multiply, "path"_a, "bits"_a, "rows"_a, "inputs"_a, "outputs"_a, "repeats"_a);

    const auto copied = nb::rv_policy::move;
    nb::class_<Phrase>(m, "Phrase")
        .def_ro("durations", &Phrase::durations)
        .def_prop_ro(
            "pitch_hz", [](const Phrase& p) { return to_array(p.pitch_hz); }, copied)
        .def_prop_ro(
            "energy", [](const Phrase& p) { return to_array(p.energy); }, copied)
        .def_prop_ro(
            "timbre", [](const Phrase& p) { return to_array(p.timbre); }, copied)
        .def_prop_ro(
            "feature_means", [](const Phrase& p) { return to_array(p.feature_moments.mean); }, copied)
        .def_prop_ro("feature_variances", [](const Phrase& p) { return to_array(p.feature_moments.variance); }, copied);

    nb::class_<Model>(m, "Model")
        .def(nb::init<const std::string&, int, const nb::callable&>(), "path"_a, "threads"_a, "read"_a)
        .def("prepare", prepare, "ids"_a, "style"_a, "speed"_a, "cores"_a.noconvert());

    nb::class_<Stream>(m, "Rendering")
        .def(nb::init<Model&, std::shared_ptr<Phrase>, int, int, const std::optional<Input>&>(), "model"_a, "phrase"_a,
             "first_frame"_a, "end_frame"_a, "statistics"_a.none(), nb::keep_alive<1, 2>())
        .def("render", &Stream::render, "samples"_a, "cores"_a.noconvert())
        .def_prop_ro("statistics", [](const Stream& s) { return to_array(s.rendering->statistics()); }, copied);

    nb::class_<Projection>(m, "Projection")
        .def(nb::init<Model&, const Input&>(), "model"_a, "weights"_a, nb::keep_alive<1, 2>())
        .def("__call__", &Projection::apply, "vector"_a);
}
