//! From the working structs to the schema.

use super::list::List;
use super::v1;
use crate::search::de::{AdaptiveDe, ClassicDe, Member, Pool, Trial};
use crate::search::ga::RealGa;
use crate::search::run::Next;
use crate::search::{AnyRun, Crossover, Ga, Mutant, RealSearch, Run, Score, Search, Space, Stop};
use crate::{Result, require_memory};

pub fn any_run(any: &AnyRun) -> Result<v1::AnyRun> {
    Ok(match any {
        AnyRun::Reals(shared) => v1::AnyRun::Reals(run(&shared.read(), real_search)?.into()),
        AnyRun::Bits(shared) => v1::AnyRun::Bits(run(&shared.read(), ga)?.into()),
    })
}

fn run<S: Search, T>(run: &Run<S>, search: fn(&S) -> T) -> Result<v1::Run<T, S::Gene>> {
    require_memory(run.footprint())?;
    Ok(v1::Run {
        search: search(&run.search),
        stop: stop(run.stop),
        told: scores(&run.told),
        next: match run.next {
            Next::Nothing => v1::Next::Nothing,
            Next::Breed => v1::Next::Breed,
            Next::Restart => v1::Next::Restart,
        },
        best: List::from(&run.best),
        best_score: run.best_score.0,
        history: List::of(&run.history, |(score, nfev)| (score.0, nfev)),
        tried: run.tried,
        infeasible: run.infeasible,
        recorded: run.recorded,
        stagnant: run.stagnant,
        plateau: run.plateau,
        idle: run.idle,
        converged: run.converged,
    })
}

fn stop(stop: Stop) -> v1::Stop {
    v1::Stop {
        max_evals: stop.max_evals,
        tolerance: stop.tolerance,
        level: stop.level,
        deviation: stop.deviation,
        target: stop.target,
        patience: stop.patience,
        generations: stop.generations,
        reports_progress: stop.reports_progress,
    }
}

fn real_search(search: &RealSearch) -> v1::RealSearch {
    match search {
        RealSearch::Adaptive(de) => v1::RealSearch::Adaptive(adaptive_de(de)),
        RealSearch::Classic(de) => v1::RealSearch::Classic(classic_de(de)),
        RealSearch::Ga(ga) => v1::RealSearch::Ga(real_ga(ga)),
    }
}

fn adaptive_de(de: &AdaptiveDe) -> v1::AdaptiveDe {
    v1::AdaptiveDe {
        pool: pool(&de.pool),
        newest: List::of(&de.newest, member),
        oldest: de.oldest,
        top: List::of(&de.top, member),
        archive: List::from(&de.archive),
        trials: List::of(&de.trials, trial),
        shade_trials: de.shade_trials,
        holders: List::from(&de.holders),
        vacant: List::from(&de.vacant),
        success_rate: de.history.success_rate,
        rates: de.history.rates,
        scales: de.history.scales,
        next_memory: de.history.next,
        first_size: de.first_size,
        budget: de.budget,
        spent: de.spent,
    }
}

fn classic_de(de: &ClassicDe) -> v1::ClassicDe {
    v1::ClassicDe {
        mutant: match de.rule.mutant {
            Mutant::Rand1 => v1::Mutant::Rand1,
            Mutant::Rand2 => v1::Mutant::Rand2,
            Mutant::Best1 => v1::Mutant::Best1,
            Mutant::Best2 => v1::Mutant::Best2,
            Mutant::CurrentToBest1 => v1::Mutant::CurrentToBest1,
            Mutant::RandToBest1 => v1::Mutant::RandToBest1,
        },
        crossover: match de.rule.crossover {
            Crossover::Binomial => v1::Crossover::Binomial,
            Crossover::Exponential => v1::Crossover::Exponential,
        },
        mutation: de.rule.mutation,
        recombination: de.rule.recombination,
        immediate: de.rule.immediate,
        pool: pool(&de.pool),
        members: List::of(&de.members, member),
        trials: List::of(&de.trials, trial),
        best: de.best,
        turn: de.turn,
        scale: de.scale,
    }
}

fn pool(pool: &Pool) -> v1::Pool {
    v1::Pool {
        generator: pool.random.state(),
        space: space(&pool.space),
        ranges: List::of(&pool.ranges, |[low, high]| [low.0, high.0]),
        slots: List::of(&pool.slots, |quad| quad.0),
        genes: List::from(&pool.genes),
        cutoffs: List::from(&pool.cutoffs),
    }
}

fn space(space: &Space) -> v1::Space {
    v1::Space { bounds: List::from(&space.bounds), integers: List::from(&space.integers) }
}

fn member(member: Member) -> v1::Member {
    v1::Member { score: member.score.0, slot: member.slot }
}

fn trial(trial: Trial) -> v1::Trial {
    let Trial { slot, target, base, differences, scale, crossover_rate, first, run } = trial;
    let (target, crossover_rate) = (member(target), crossover_rate.0);
    v1::Trial { slot, target, base, differences, scale, crossover_rate, first, run }
}

fn real_ga(search: &RealGa) -> v1::RealGa {
    let starts = search.starts.iter().map(|(string, reals)| (string.into(), reals.into()));
    v1::RealGa {
        ga: ga(&search.ga),
        space: space(&search.space),
        starts: List(starts.collect()),
        reals: List::from(&search.reals),
    }
}

fn ga(ga: &Ga) -> v1::Ga {
    v1::Ga {
        substrings: List(ga.layout.spans().collect()),
        used: List(ga.layout.used().to_vec()),
        generator: ga.random.state(),
        crossover: ga.crossover,
        gap_scale: ga.gap_scale,
        elites: ga.elites,
        strings: List::from(&ga.strings),
        scores: scores(&ga.scores),
        children: List::from(&ga.children),
        child_scores: scores(&ga.child_scores),
        cutoffs: List::from(&ga.cutoffs),
    }
}

fn scores(scores: &[Score]) -> List<v1::Score> {
    List::of(scores, |score| score.0)
}
