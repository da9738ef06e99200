//! From the schema to the working structs. Any `Error::Invalid` means that the state is damaged.

use super::v1;
use crate::search::de::{
    AdaptiveDe, ClassicDe, Member, Pool, Probability, Quad, SuccessHistory, Trial,
};
use crate::search::ga::RealGa;
use crate::search::random::Random;
use crate::search::run::Next;
use crate::search::{
    AnyRun, Classic, Crossover, Ga, Layout, Mutant, RealSearch, Run, Score, Search, Space, Stop,
};
use crate::{Result, ensure};

pub fn any_run(saved: v1::AnyRun) -> Result<AnyRun> {
    Ok(match saved {
        v1::AnyRun::Reals(saved) => AnyRun::Reals(run(*saved, real_search)?.into()),
        v1::AnyRun::Bits(saved) => AnyRun::Bits(run(*saved, ga)?.into()),
    })
}

fn run<T, S: Search>(saved: v1::Run<T, S::Gene>, search: fn(T) -> Result<S>) -> Result<Run<S>> {
    let run = Run {
        search: search(saved.search)?,
        stop: stop(saved.stop),
        told: saved.told.map(Score),
        next: match saved.next {
            v1::Next::Nothing => Next::Nothing,
            v1::Next::Breed => Next::Breed,
            v1::Next::Restart => Next::Restart,
        },
        best: saved.best.0,
        best_score: Score(saved.best_score),
        history: saved.history.map(|(score, nfev)| (Score(score), nfev)),
        tried: saved.tried,
        infeasible: saved.infeasible,
        recorded: saved.recorded,
        stagnant: saved.stagnant,
        plateau: saved.plateau,
        idle: saved.idle,
        converged: saved.converged,
    };
    ensure!(run.is_consistent(), "the parts of the run do not fit each other");
    Ok(run)
}

fn stop(saved: v1::Stop) -> Stop {
    Stop {
        max_evals: saved.max_evals,
        tolerance: saved.tolerance,
        level: saved.level,
        deviation: saved.deviation,
        target: saved.target,
        patience: saved.patience,
        generations: saved.generations,
        reports_progress: saved.reports_progress,
    }
}

fn real_search(saved: v1::RealSearch) -> Result<RealSearch> {
    match saved {
        v1::RealSearch::Adaptive(de) => adaptive_de(de).map(RealSearch::Adaptive),
        v1::RealSearch::Classic(de) => classic_de(de).map(RealSearch::Classic),
        v1::RealSearch::Ga(ga) => real_ga(ga).map(RealSearch::Ga),
    }
}

fn adaptive_de(saved: v1::AdaptiveDe) -> Result<AdaptiveDe> {
    let v1::AdaptiveDe { success_rate, rates, scales, next_memory: next, .. } = saved;
    Ok(AdaptiveDe {
        pool: pool(saved.pool)?,
        newest: saved.newest.map(member),
        oldest: saved.oldest,
        top: saved.top.map(member),
        archive: saved.archive.0,
        trials: saved.trials.map(trial),
        shade_trials: saved.shade_trials,
        holders: saved.holders.0,
        vacant: saved.vacant.0,
        history: SuccessHistory { success_rate, rates, scales, next },
        first_size: saved.first_size,
        budget: saved.budget,
        spent: saved.spent,
        successes: Vec::new(),
        newcomers: Vec::new(),
    })
}

fn classic_de(saved: v1::ClassicDe) -> Result<ClassicDe> {
    let mutant = match saved.mutant {
        v1::Mutant::Rand1 => Mutant::Rand1,
        v1::Mutant::Rand2 => Mutant::Rand2,
        v1::Mutant::Best1 => Mutant::Best1,
        v1::Mutant::Best2 => Mutant::Best2,
        v1::Mutant::CurrentToBest1 => Mutant::CurrentToBest1,
        v1::Mutant::RandToBest1 => Mutant::RandToBest1,
    };
    let crossover = match saved.crossover {
        v1::Crossover::Binomial => Crossover::Binomial,
        v1::Crossover::Exponential => Crossover::Exponential,
    };
    let v1::ClassicDe { mutation, recombination, immediate, best, turn, scale, .. } = saved;
    let rule = Classic { mutant, crossover, mutation, recombination, immediate };
    let (members, trials) = (saved.members.map(member), saved.trials.map(trial));
    Ok(ClassicDe { rule, pool: pool(saved.pool)?, members, trials, best, turn, scale })
}

fn pool(saved: v1::Pool) -> Result<Pool> {
    Ok(Pool {
        random: Random::from_state(saved.generator),
        slots: saved.slots.map(Quad),
        genes: saved.genes.0,
        cutoffs: saved.cutoffs.0,
        ..Pool::new(space(saved.space)?, 0, 0)
    })
}

fn space(saved: v1::Space) -> Result<Space> {
    let is_integer = |variable| saved.integers.0.binary_search(&variable).is_ok();
    Space::new(&saved.bounds.0, &(0..saved.bounds.0.len()).map(is_integer).collect::<Vec<_>>())
}

fn member(saved: v1::Member) -> Member {
    Member { score: Score(saved.score), slot: saved.slot }
}

fn trial(saved: v1::Trial) -> Trial {
    let v1::Trial { slot, target, base, differences, scale, crossover_rate, first, run } = saved;
    let (target, crossover_rate) = (member(target), Probability(crossover_rate));
    Trial { slot, target, base, differences, scale, crossover_rate, first, run }
}

fn real_ga(saved: v1::RealGa) -> Result<RealGa> {
    Ok(RealGa {
        ga: ga(saved.ga)?,
        space: space(saved.space)?,
        starts: saved.starts.map(|(string, reals)| (string.0, reals.0)),
        reals: saved.reals.0,
    })
}

fn ga(saved: v1::Ga) -> Result<Ga> {
    Ok(Ga {
        layout: Layout::new(&saved.substrings.map(|(_, bits)| bits))?,
        random: Random::from_state(saved.generator),
        crossover: saved.crossover,
        gap_scale: saved.gap_scale,
        elites: saved.elites,
        strings: saved.strings.0,
        scores: saved.scores.map(Score),
        children: saved.children.0,
        child_scores: saved.child_scores.map(Score),
        cutoffs: saved.cutoffs.0,
        scratch: Default::default(),
    })
}
