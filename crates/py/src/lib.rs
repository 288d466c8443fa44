//! The native half of the Python package. It translates arguments and errors, and computes nothing.

mod arrays;
mod call;
mod cluster;
mod fit;
mod matrix;
mod model;
mod online;
mod paper;
mod reliability;
mod scorecard;
mod table;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs the shell command, and returns its exit code.
#[pyfunction]
fn command(py: Python, arguments: Vec<std::ffi::OsString>) -> u8 {
    py.detach(|| oddsfit_cli::run(arguments))
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("OddsfitError", module.py().get_type::<call::OddsfitError>())?;
    module.add_class::<model::Model>()?;
    module.add_class::<model::Report>()?;
    module.add_function(wrap_pyfunction!(fit::fit, module)?)?;
    module.add_function(wrap_pyfunction!(fit::evaluate, module)?)?;
    module.add_function(wrap_pyfunction!(fit::recalibrate, module)?)?;
    module.add_function(wrap_pyfunction!(fit::auc, module)?)?;
    module.add_function(wrap_pyfunction!(fit::events, module)?)?;
    module.add_class::<paper::PaperTable>()?;
    module.add_function(wrap_pyfunction!(paper::save_plot, module)?)?;
    online::register(module)?;
    module.add_function(wrap_pyfunction!(fit::scorecard, module)?)?;
    module.add_function(wrap_pyfunction!(scorecard::performance, module)?)?;
    module.add_function(wrap_pyfunction!(scorecard::bin, module)?)?;
    module.add_function(wrap_pyfunction!(scorecard::weights_of_evidence, module)?)?;
    module.add_function(wrap_pyfunction!(reliability::next_to_label, module)?)?;
    module.add_class::<reliability::Study>()?;
    module.add_class::<cluster::Job>()?;
    module.add_class::<cluster::Partition>()?;
    module.add_function(wrap_pyfunction!(cluster::merge_replies, module)?)?;
    module.add_class::<arrays::Problem>()?;
    module.add("FIT_OPTIONS", oddsfit::Spec::OPTIONS)?;
    module.add("READING_OPTIONS", oddsfit::front::reading_options())?;
    module.add_function(wrap_pyfunction!(call::refuse_unknown, module)?)?;
    module.add_function(wrap_pyfunction!(call::refuse_file_options, module)?)?;
    module.add_function(wrap_pyfunction!(command, module)?)?;
    module.add_function(wrap_pyfunction!(arrays::flags, module)?)?;
    module.add_function(wrap_pyfunction!(matrix::predict, module)?)
}
