//! The extension module `steadfit._core`. It converts, and nothing else.

#[cfg(target_os = "linux")]
mod allocator;
mod boundary;
mod forecast;
mod identify;
mod interval;
mod kernels;
mod quick;
mod regression;
mod search;
mod shutdown;

use pyo3::prelude::*;

type Register = fn(&Bound<PyModule>) -> PyResult<()>;

// The GIL is what makes it sound to fill and reuse arrays in `quick` and `search::candidates`.
#[pymodule(gil_used = true)]
fn _core(module: &Bound<PyModule>) -> PyResult<()> {
    let py = module.py();
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    let parts: [(&str, Register); 5] = [
        ("identify", identify::register),
        ("interval", interval::register),
        ("kernels", kernels::register),
        ("regression", regression::register),
        ("search", search::register),
    ];
    // Listed in `sys.modules`, so that imports and pickle find them by name.
    let modules = py.import("sys")?.getattr("modules")?;
    for (name, register) in parts {
        let full_name = format!("steadfit._core.{name}");
        let part = PyModule::new(py, &full_name)?;
        part.gil_used(true)?;
        register(&part)?;
        module.add(name, &part)?;
        modules.set_item(full_name, part)?;
    }
    Ok(())
}
