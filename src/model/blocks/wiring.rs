//! What a block has to provide, and the lags by which it reads its sources.

use serde::{Deserialize, Serialize};

use crate::model::kernel::{Kernel, MAX_PARAMS, Tap};
use crate::{Error, Result, ensure};

/// Adds a kernel that reads so many of its own last outputs, and then these taps. Gives its signal.
pub type AddNode<'a> = &'a mut dyn FnMut(Box<dyn Kernel>, usize, Vec<Tap>) -> Result<usize>;

pub trait Blueprint {
    /// Adds the block's kernels, fed by the signals `sources`. Gives the signals that it makes.
    fn wire(&self, sources: &[usize], add: AddNode) -> Result<Vec<usize>>;

    fn dynamics(&self) -> Dynamics {
        Dynamics::Static
    }

    /// What the inputs need to identify it, if it comes first.
    fn excitation(&self, inputs: usize) -> Excitation;

    /// Its kernel as one function of all `variables`, of which the first `feedback` are its own
    /// past outputs.
    fn joint_kernel(&self, _variables: usize, _feedback: usize) -> Result<Box<dyn Kernel>> {
        Err(Error::Invalid("the f of a NARX must be a Polynomial or an MLP".into()))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Dynamics {
    /// It has no memory.
    Static,
    Linear,
    /// A linear filter with these lags and poles can stand in for it, for a start.
    Nonlinear(Lags, usize),
}

/// How much an input has to vary.
pub enum Excitation {
    /// These lags of each input, and as many more as there are poles, are independent.
    Lags(PerInput, usize),
    /// The terms of a polynomial of this degree are.
    Powers(usize),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum PerInput {
    All(usize),
    Each(Vec<usize>),
}

impl PerInput {
    pub fn of(&self, inputs: usize) -> Result<Vec<usize>> {
        let each = match self {
            Self::All(value) => return Ok(vec![*value; inputs]),
            Self::Each(each) if each.len() == 1 => return Ok(vec![each[0]; inputs]),
            Self::Each(each) => each,
        };
        let given = each.len();
        ensure!(
            given == inputs,
            "a block has orders or delays for {given} inputs, but is fed {inputs}"
        );
        Ok(each.clone())
    }
}

impl FromIterator<usize> for PerInput {
    fn from_iter<I: IntoIterator<Item = usize>>(values: I) -> Self {
        let each = Vec::from_iter(values);
        if each.iter().all(|&value| value == each[0]) {
            Self::All(each[0])
        } else {
            Self::Each(each)
        }
    }
}

/// For each input, `nb` consecutive past values, the newest `delay` samples old.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lags {
    pub nb: PerInput,
    pub delay: PerInput,
}

impl Lags {
    pub fn new(nb: usize, delay: usize) -> Self {
        Self { nb: PerInput::All(nb), delay: PerInput::All(delay) }
    }

    pub fn taps(&self, sources: &[usize]) -> Result<Vec<Tap>> {
        let (counts, delays) = (self.nb.of(sources.len())?, self.delay.of(sources.len())?);
        let total: usize = counts.iter().sum();
        ensure!(total <= MAX_PARAMS, "the model has more than {MAX_PARAMS} parameters");
        let run = |((&signal, count), delay): ((&usize, usize), usize)| {
            (delay..delay + count).map(move |lag| Tap { signal, lag })
        };
        Ok(sources.iter().zip(counts).zip(delays).flat_map(run).collect())
    }
}

/// Wires a kernel of one variable to each source.
pub fn wire_each<K: Kernel + Clone + 'static>(
    kernel: &K,
    sources: &[usize],
    add: AddNode,
) -> Result<Vec<usize>> {
    let node = |&signal: &usize| add(Box::new(kernel.clone()), 0, vec![Tap { signal, lag: 0 }]);
    sources.iter().map(node).collect()
}

/// Wires a block's [joint kernel](Blueprint::joint_kernel) to all sources.
pub fn wire_jointly(block: &impl Blueprint, sources: &[usize], add: AddNode) -> Result<Vec<usize>> {
    Ok(vec![add(block.joint_kernel(sources.len(), 0)?, 0, Lags::new(1, 0).taps(sources)?)?])
}
