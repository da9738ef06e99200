//! Saved runs. [`v1`] is the schema; `save` and `restore` map the working structs to and from it.
//!
//! A change in `search` that keeps what a run knows needs only those maps changed. To save more,
//! add a schema, convert the old one to it, and raise [`VERSION`].

mod list;
mod restore;
mod save;
mod v1;

use postcard::ser_flavors::Size;

use crate::search::AnyRun;
use crate::{Error, Result, ensure, require_memory};

/// The version that [`to_bytes`] writes. It travels beside the bytes.
pub const VERSION: u64 = 1;

/// `sign` is -1 if the run minimises the negatives of the user's values, and otherwise 1.
pub fn to_bytes(run: &AnyRun, sign: f64) -> Result<Vec<u8>> {
    let saved = v1::Saved { run: save::any_run(run)?, sign };
    let failed = |error: postcard::Error| Error::Invalid(error.to_string());
    let size = postcard::serialize_with_flavor(&saved, Size::default()).map_err(failed)?;
    require_memory(size / size_of::<f64>())?;
    postcard::to_extend(&saved, Vec::with_capacity(size)).map_err(failed)
}

/// The run and its sign.
pub fn from_bytes(version: u64, bytes: &[u8]) -> Result<(AnyRun, f64)> {
    ensure!(
        version <= VERSION,
        "the saved run has format {version}, and this steadfit reads up to {VERSION}: unless the \
         file is damaged, upgrade steadfit to open it"
    );
    let numbers = bytes.len() / size_of::<f64>();
    let saved = match postcard::take_from_bytes::<v1::Saved>(bytes) {
        Ok((saved, [])) if version == 1 && saved.sign.abs() == 1.0 => saved,
        // An unknown variant, or a `List` that found no memory. A byte decodes to a number at most.
        Err(postcard::Error::SerdeDeCustom) => {
            return Err(require_memory(bytes.len()).err().unwrap_or_else(damaged));
        }
        _ => return Err(damaged()),
    };
    // Restoring copies the genes once more.
    require_memory(numbers)?;
    let run = restore::any_run(saved.run).map_err(|error| match error {
        Error::Invalid(_) => damaged(),
        other => other,
    })?;
    Ok((run, saved.sign))
}

fn damaged() -> Error {
    Error::Invalid("the saved run is damaged".into())
}
