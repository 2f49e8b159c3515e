//! Damaged superstep records are refused. The fuzz target `records` runs the same program.

mod mirror;
mod poison;
mod program;
mod tape;

#[test]
fn damaged_letters_break_nothing() {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut succeeded, mut malformed, mut ended) = (0, 0, 0);
    for _ in 0..if cfg!(miri) { 100 } else { 4000 } {
        let input: Vec<u8> = (0..random.usize(..200)).map(|_| random.u8(..)).collect();
        match program::run(&input) {
            Some(Ok(())) => succeeded += 1,
            Some(Err(error)) => malformed += usize::from(error.to_string().contains("malformed letter")),
            None => ended += 1,
        }
    }
    assert!(succeeded > 0 && malformed > 0 && ended > 0, "{succeeded}, {malformed}, {ended}");
}
