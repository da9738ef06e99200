//! When a run ends, and why.

/// The first rule that holds ends the run. The default has none, so give at least one, or a
/// method with a number of generations.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stop {
    /// The most candidates to try. The adaptive DE plans its population for this many.
    pub max_evals: Option<usize>,
    /// Converged: the members lie within this share of each variable's scale, or have scored
    /// alike for a while. Without it, the adaptive DE starts afresh when it has converged.
    pub tolerance: Option<f64>,
    /// What it takes to score alike: the share of the progress made, up to one, by which the
    /// scores may differ, and for how many generations. By default `tolerance` squared, for 20.
    pub level: Option<(f64, usize)>,
    /// Converged by SciPy's rule: the scores' deviation is at most `.0 + .1 * |mean|`.
    pub deviation: Option<(f64, f64)>,
    /// A value that is good enough.
    pub target: Option<f64>,
    /// The most generations in a row without a better value.
    pub patience: Option<usize>,
    /// The most generations after the first population.
    pub generations: Option<usize>,
    /// Whether the run is the whole call, and so tells the runtime how far it is.
    pub reports_progress: bool,
}

impl Stop {
    /// Ends after `max_evals` candidates, or on convergence to `tolerance`.
    pub fn within(max_evals: usize, tolerance: f64) -> Self {
        Self { max_evals: Some(max_evals), tolerance: Some(tolerance), ..Self::default() }
    }

    pub fn reporting(self) -> Self {
        Self { reports_progress: true, ..self }
    }

    /// A method's own number of generations, if it has one, replaces every other rule.
    pub(super) fn or_exactly(self, generations: Option<usize>) -> Self {
        if generations.is_none() {
            return self;
        }
        Self { generations, reports_progress: self.reports_progress, ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Reason {
    Target,
    Converged,
    Stagnated,
    Generations,
    Budget,
    /// The time of one call is up. The run can go on.
    Time,
    /// The caller asked for a pause. The run can go on.
    Paused,
}

/// The standard deviation and the mean of some values.
pub fn deviation_and_mean(values: impl ExactSizeIterator<Item = f64> + Clone) -> (f64, f64) {
    let count = values.len() as f64;
    // Measured from one of the values, equal values have no deviation at all.
    let origin = values.clone().next().unwrap_or(0.0);
    let shift = values.clone().map(|value| value - origin).sum::<f64>() / count;
    let squares: f64 = values.map(|value| (value - origin - shift).powi(2)).sum();
    ((squares / count).sqrt(), origin + shift)
}
