//! Descents from new starts, round after round, until enough of them agree on the best optimum.

use crate::Result;

/// How an optimum compares with the best so far.
pub enum Verdict {
    Better,
    /// It `confirms` the best if its start owed nothing to that.
    Same {
        confirms: bool,
        replaces: bool,
    },
    Worse,
}

#[derive(Clone, Copy, Default)]
pub struct Progress {
    pub round: usize,
    /// The rounds since the one that found the best.
    pub idle: usize,
    /// The independent starts that ended at the best.
    pub hits: usize,
}

pub trait Multistart {
    type Optimum;

    /// Where the starts of a round lead. There may be none.
    fn attempt(&mut self, round: usize, best: Option<&Self::Optimum>)
    -> Result<Vec<Self::Optimum>>;

    fn compare(&self, new: &Self::Optimum, best: &Self::Optimum) -> Result<Verdict>;

    /// Asked after each round. It may improve the best, and then forget its hits.
    fn is_done(
        &mut self,
        best: Option<&mut Self::Optimum>,
        progress: &mut Progress,
    ) -> Result<bool>;
}

pub fn multistart<M: Multistart>(starts: &mut M) -> Result<Option<M::Optimum>> {
    let (mut best, mut progress) = (None, Progress::default());
    loop {
        progress.idle += 1;
        for found in starts.attempt(progress.round, best.as_ref())? {
            match best.as_ref().map_or(Ok(Verdict::Better), |best| starts.compare(&found, best))? {
                Verdict::Better => (best, progress.idle, progress.hits) = (Some(found), 0, 1),
                Verdict::Same { confirms, replaces } => {
                    progress.hits += usize::from(confirms);
                    best = if replaces { Some(found) } else { best };
                }
                Verdict::Worse => {}
            }
        }
        if starts.is_done(best.as_mut(), &mut progress)? {
            return Ok(best);
        }
        progress.round += 1;
    }
}
