//! `mindrecord._native`: thin bindings. Names, defaults and argument checks are in the Python package.

mod arrow;
mod callbacks;
mod cli;
mod convert;
mod coordinator;
mod edit;
mod encryption;
mod errors;
mod helpers;
mod interpreter;
mod loader;
#[cfg(unix)]
mod mapping;
mod ndarray;
mod plan;
mod prefetch;
mod progress;
mod reader;
mod samplers;
mod schema;
mod shared;
mod sources;
mod tensor;
mod tools;
mod transforms;
mod values;
mod writer;

use pyo3::prelude::*;

/// Arrays are borrowed without a copy while no Python code runs, which only the GIL ensures.
#[pymodule(gil_used = true)]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("DEBUG_BUILD", cfg!(debug_assertions))?;
    module.add("MAX_PIXELS", mindrecord_transforms::MAX_PIXELS)?;
    module.add("TRANSFORMS", mindrecord_transforms::Transform::NAMES)?;
    module.add_class::<convert::Converter>()?;
    module.add_class::<tools::Examples>()?;
    edit::register(module)?;
    samplers::register(module)?;
    sources::register(module)?;
    module.add_function(wrap_pyfunction!(helpers::set_helpers, module)?)?;
    module.add_function(wrap_pyfunction!(shared::note_fork, module)?)?;
    module.add_function(wrap_pyfunction!(tools::convert_pixels, module)?)?;
    module.add_function(wrap_pyfunction!(arrow::arrow_stream, module)?)?;
    module.add_function(wrap_pyfunction!(cli::run_command, module)?)?;
    module.add_function(wrap_pyfunction!(tools::convert_csv, module)?)?;
    module.add_function(wrap_pyfunction!(tools::convert_images, module)?)?;
    module.add_function(wrap_pyfunction!(tools::convert_examples, module)?)?;
    module.add_function(wrap_pyfunction!(tools::list_images, module)?)?;
    module.add_class::<encryption::Encryption>()?;
    module.add_class::<loader::Loader>()?;
    #[cfg(unix)]
    module.add_class::<mapping::Mapping>()?;
    plan::register(module)?;
    module.add_class::<reader::Reader>()?;
    module.add_class::<schema::Schema>()?;
    module.add_class::<coordinator::Coordinator>()?;
    transforms::register(module)?;
    module.add_class::<writer::Writer>()?;
    module.add_class::<writer::WriteOptions>()?;
    module.add_function(wrap_pyfunction!(writer::parse_size, module)?)?;
    Ok(())
}
