//! Drives a run on the user's functions, whatever their form.

use std::time::Instant;

use steadfit::search::{Batch, Objective, Pause, Problem, Reason, Search, SharedRun};
use steadfit::{Result, Runtime};

use super::candidates::Decoder;
use super::compiled::Compiled;
use super::function::{Form, Function};
use super::interpreted::Interpreted;
use crate::boundary::attached;

/// What one call drives a run on, and how far.
pub struct Driver<'a> {
    pub objective: &'a Function,
    pub constraints: Option<&'a Function>,
    /// The core minimises the user's values times this.
    pub sign: f64,
    pub deadline: Option<Instant>,
    pub pause: Option<Pause>,
    pub compiled_nanos: &'a mut Option<f64>,
}

impl Driver<'_> {
    /// Whether it calls a function whose exceptions only `sys.unraisablehook` may see.
    pub fn needs_hook(&self) -> bool {
        matches!(self.objective.form, Form::Compiled { .. }) || self.constraints.is_some()
    }

    pub fn drive<S: Search, D: Decoder<Gene = S::Gene>>(
        self,
        run: &SharedRun<S>,
        decoder: &D,
        runtime: &Runtime,
    ) -> Result<Reason> {
        let Self { sign, deadline, pause, .. } = self;
        let drive = |objective: &mut dyn Objective<S::Gene>,
                     constraints: Option<&mut dyn Objective<S::Gene>>| {
            let objective = &mut |batch: Batch<S::Gene>, values: &mut [f64]| {
                let outcome = objective.score(batch, values);
                if sign < 0.0 {
                    // A NaN may be the driver's mark of a candidate that was not reached.
                    values.iter_mut().for_each(|v| *v = if v.is_nan() { *v } else { -*v });
                }
                outcome
            };
            let mut problem =
                Problem { objective, constraints: constraints.map(|c| c as _), deadline };
            run.drive(&mut problem, runtime, pause)
        };
        if let Form::Compiled { pointer, stack_bytes } = self.objective.form {
            runtime.require_stack(stack_bytes);
            let nanos = self.compiled_nanos;
            let mut constraints = self.constraints.map(|function| {
                move |batch: Batch<S::Gene>, values: &mut [f64]| {
                    attached(|py| {
                        Interpreted::constraint(py, function, decoder).score(batch, values)
                    })
                }
            });
            let objective = &mut Compiled { pointer, decoder, runtime, deadline, nanos };
            return drive(objective, constraints.as_mut().map(|c| c as _));
        }
        // To take the lock for each batch would queue each one behind the user's other threads.
        attached(|py| {
            let mut constraints =
                self.constraints.map(|function| Interpreted::constraint(py, function, decoder));
            let objective = &mut Interpreted::new(py, self.objective, decoder, deadline);
            drive(objective, constraints.as_mut().map(|c| c as _))
        })
    }
}
