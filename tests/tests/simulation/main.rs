//! Random histories of five nodes, run on the real fold, package, apply and review code over SQLite in memory.
//!
//! Applications edit under constraints, clocks are skewed, packages arrive late or twice, commits fail, databases are
//! restored from backups and administrators decide at random. Afterwards all nodes must hold the same rows, and every
//! committed value must be accounted for.
//!
//! `BRANCHLINE_SEEDS=FIRST..END` chooses other histories, and `BRANCHLINE_TRACE=1` prints each step.
#![cfg(test)]

mod application;
mod machine;
mod world;

use world::World;

const STEPS: usize = 120;
/// Histories that each reach a corner which the first hundred do not.
const KEPT: [u64; 16] = [119, 164, 279, 313, 348, 352, 388, 538, 551, 628, 2737, 2751, 2963, 3045, 3094, 3457];

fn run(restores: bool) {
    let chosen = std::env::var("BRANCHLINE_SEEDS").ok();
    let (first, end) = chosen.as_deref().unwrap_or("0..100").split_once("..").expect("BRANCHLINE_SEEDS is FIRST..END");
    let history = |seed| {
        let mut world = World::new(seed, restores);
        (0..STEPS).for_each(|_| world.step());
        world.settle().and_then(|()| world.check())
    };
    let seeds = (first.parse().unwrap()..end.parse().unwrap()).chain(KEPT.into_iter().filter(|_| chosen.is_none()));
    let failures = seeds.filter_map(|seed| {
        let fault = std::panic::catch_unwind(|| history(seed)).unwrap_or(Err("it panicked".into())).err()?;
        // At once, since a long run may be cut short.
        println!("seed {seed}: {fault}");
        Some(seed)
    });
    let failures: Vec<u64> = failures.collect();
    assert!(failures.is_empty(), "these seeds failed: {failures:?}");
}

#[test]
fn nodes_converge_and_lose_nothing() {
    run(false);
}

#[test]
fn nodes_converge_after_restores() {
    run(true);
}
