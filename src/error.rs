/// Why a call gave no result.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The data or a setting cannot be used. The text names the cause, for the user.
    #[error("{0}")]
    Invalid(String),
    /// The caller's own code failed or asked to stop: an objective, a callback or Ctrl-C.
    #[error(transparent)]
    Caller(Box<dyn std::error::Error + Send + Sync>),
    /// The system would not grant the memory that the call needs.
    #[error("this call needs about {megabytes} MB of memory, which is not available")]
    OutOfMemory { megabytes: usize },
    /// Another thread of the same call met an error, which is the one reported.
    #[error("the run was cancelled")]
    Cancelled,
}

pub type Result<T> = std::result::Result<T, Error>;

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
