//! Feeds a parser seeded mutations of good input, from an ordinary unit test, so that private parsers can be reached
//! with a stable compiler. `PORTCULLIS_FUZZ=N` makes every run N times as long, with N as its seed.
//!
//! Internal to Portcullis's tests: this crate's Rust interface may change in any release.

use fastrand::Rng;
use std::collections::HashSet;
use std::hash::Hash;

const MAX_INPUT_BYTES: usize = 32 * 1024;
const MAX_CORPUS: usize = 2000;
/// Separated by `|`. What tends to break a parser of any format.
const SCRAPS: &str = "\n|\r|\0|\t| |\u{a0}|\u{85}|\u{2028}|\u{feff}|é|İ|\u{1f511}|\u{1b}[|\\|\"|'|%|%00|%2e|%ff|:|,|=|/|\
                      (|)|[|]|{|}|#|-|0|-1|2147483648|9223372036854775807|18446744073709551616|1e999";

/// Runs `check` on `cases` inputs made from `seeds` and `words`, the format's own, separated by `|`.
///
/// `check` asserts what must hold, and returns a summary of what the parser did. An input with a new summary is mutated
/// further, which leads the search deeper.
pub fn fuzz<S: Hash + Eq>(cases: u64, seeds: &[impl AsRef<[u8]>], words: &str, mut check: impl FnMut(&[u8]) -> S) {
    let scale = std::env::var("PORTCULLIS_FUZZ").ok().and_then(|text| text.parse().ok()).unwrap_or(1);
    let (mut random, words) = (Rng::with_seed(scale), words.split('|').chain(SCRAPS.split('|')).collect::<Vec<_>>());
    let mut corpus: Vec<Vec<u8>> = seeds.iter().map(|seed| seed.as_ref().to_vec()).collect();
    let mut summaries = HashSet::new();
    for _ in 0..cases * scale {
        let mut input = Shown(random.choice(&corpus).cloned().unwrap_or_default());
        for _ in 0..1 << random.u8(..3) {
            mutate(&mut input.0, &corpus, &words, &mut random);
        }
        if summaries.insert(check(&input.0)) && corpus.len() < MAX_CORPUS {
            corpus.push(input.0.clone());
        }
    }
    println!("{} inputs, {} behaviours", cases * scale, summaries.len());
    assert!(summaries.len() > 2, "the inputs did not get into the parser");
}

/// The same for a parser of text.
pub fn fuzz_text<S: Hash + Eq>(cases: u64, seeds: &[&str], words: &str, mut check: impl FnMut(&str) -> S) {
    fuzz(cases, seeds, words, |input| check(&String::from_utf8_lossy(input)));
}

fn mutate(input: &mut Vec<u8>, corpus: &[Vec<u8>], words: &[&str], random: &mut Rng) {
    let span = |bytes: &[u8], random: &mut Rng| {
        let (start, longest) = (random.usize(..=bytes.len()), 1 << random.u8(..8));
        start..bytes.len().min(start + random.usize(..=longest))
    };
    let (place, word) = (span(input, random), random.choice(words).map_or("", |word| word).as_bytes());
    let other = random.choice(corpus).map_or([].as_slice(), Vec::as_slice);
    let (replaced, with) = match random.u8(..16) {
        0..2 => (place, Vec::new()),
        2..4 => (place.start..input.len().min(place.start + 1), vec![random.u8(..)]),
        4..8 => (place.start..place.start, word.to_vec()),
        8..10 => (place, word.to_vec()),
        10..13 => (place, other.get(span(other, random)).unwrap_or_default().to_vec()),
        13 => (place.clone(), input.get(place).unwrap_or_default().repeat(1 << random.u8(1..9))),
        14 => (place.start..input.len(), Vec::new()),
        _ => (place.start..input.len(), other.get(span(other, random).start..).unwrap_or_default().to_vec()),
    };
    input.splice(replaced, with);
    input.truncate(MAX_INPUT_BYTES);
}

/// Prints the input on which a check fails.
struct Shown(Vec<u8>);

impl Drop for Shown {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The input was b\"{}\"", self.0.escape_ascii());
        }
    }
}
