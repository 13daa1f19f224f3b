//! A small fuzzer that runs inside an ordinary unit test, so it reaches private parsers and needs no nightly compiler.
//!
//! It feeds a parser random mutations of good input. The seed is fixed, so a run is repeatable. `PORTCULLIS_FUZZ=N`
//! makes every run N times as long, and uses N as the seed.
//!
//! Internal to Portcullis's tests: this crate's Rust interface may change in any release.

use fastrand::Rng;
use std::collections::HashSet;
use std::hash::Hash;
use std::ops::Range;

const MAX_INPUT_BYTES: usize = 32 * 1024;
const MAX_CORPUS: usize = 2000;
/// Fragments that tend to break a parser of any format, separated by `|`.
const COMMON_WORDS: &str = "\n|\r|\0|\t| |\u{a0}|\u{85}|\u{2028}|\u{feff}|é|İ|\u{1f511}|\u{1b}[|\
    \\|\"|'|%|%00|%2e|%ff|:|,|=|/|(|)|[|]|{|}|#|-|0|-1|2147483648|9223372036854775807|18446744073709551616|1e999";

/// Runs `check` on `cases` inputs. They are mutations of `seeds`, into which `words` are inserted. `words` are
/// fragments that mean something in the format, separated by `|`.
///
/// `check` asserts what must hold, and returns a summary of what the parser did. An input with a new summary is mutated
/// further, which leads the search deeper into the parser.
pub fn fuzz<S: Hash + Eq>(cases: u64, seeds: &[impl AsRef<[u8]>], words: &str, mut check: impl FnMut(&[u8]) -> S) {
    let scale = std::env::var("PORTCULLIS_FUZZ").ok().and_then(|text| text.parse().ok()).unwrap_or(1);
    let mut random = Rng::with_seed(scale);
    let words: Vec<&str> = words.split('|').chain(COMMON_WORDS.split('|')).collect();
    let mut corpus: Vec<Vec<u8>> = seeds.iter().map(|seed| seed.as_ref().to_vec()).collect();
    let mut summaries = HashSet::new();
    for _ in 0..cases * scale {
        let mut input = PrintOnPanic(random.choice(&corpus).cloned().unwrap_or_default());
        let mutations = 1 << random.u8(..3);
        for _ in 0..mutations {
            mutate(&mut input.0, &corpus, &words, &mut random);
        }
        let is_new_behaviour = summaries.insert(check(&input.0));
        if is_new_behaviour && corpus.len() < MAX_CORPUS {
            corpus.push(input.0.clone());
        }
    }
    println!("{} inputs, {} behaviours", cases * scale, summaries.len());
    assert!(summaries.len() > 2, "the inputs did not get into the parser");
}

/// Like [`fuzz`], for a parser that takes text.
pub fn fuzz_text<S: Hash + Eq>(cases: u64, seeds: &[&str], words: &str, mut check: impl FnMut(&str) -> S) {
    fuzz(cases, seeds, words, |input| check(&String::from_utf8_lossy(input)));
}

fn mutate(input: &mut Vec<u8>, corpus: &[Vec<u8>], words: &[&str], random: &mut Rng) {
    let range = random_range(input, random);
    let word = random.choice(words).copied().unwrap_or_default().as_bytes();
    let other_input = random.choice(corpus).map(Vec::as_slice).unwrap_or_default();
    let (replaced, replacement) = match random.u8(..16) {
        // Delete the range.
        0..2 => (range, Vec::new()),
        // Change one byte.
        2..4 => (range.start..input.len().min(range.start + 1), vec![random.u8(..)]),
        // Insert a word.
        4..8 => (range.start..range.start, word.to_vec()),
        // Replace the range with a word.
        8..10 => (range, word.to_vec()),
        // Replace the range with a part of another input.
        10..13 => (range, other_input.get(random_range(other_input, random)).unwrap_or_default().to_vec()),
        // Repeat the range.
        13 => (range.clone(), input.get(range).unwrap_or_default().repeat(1 << random.u8(1..9))),
        // Cut the end off.
        14 => (range.start..input.len(), Vec::new()),
        // Replace the end with the end of another input.
        _ => {
            let start = random_range(other_input, random).start;
            (range.start..input.len(), other_input.get(start..).unwrap_or_default().to_vec())
        }
    };
    input.splice(replaced, replacement);
    input.truncate(MAX_INPUT_BYTES);
}

/// Picks a range of up to 128 bytes. Short ranges are the most likely.
fn random_range(bytes: &[u8], random: &mut Rng) -> Range<usize> {
    let start = random.usize(..=bytes.len());
    let max_length = 1 << random.u8(..8);
    let length = random.usize(..=max_length);
    start..bytes.len().min(start + length)
}

/// Asserts that `most` is accepted, and that one more is not.
#[track_caller]
pub fn assert_limit(most: usize, is_accepted: impl Fn(usize) -> bool) {
    assert!(is_accepted(most), "{most} is refused");
    assert!(!is_accepted(most + 1), "more than {most} is accepted");
}

/// Prints the input on which a check fails.
struct PrintOnPanic(Vec<u8>);

impl Drop for PrintOnPanic {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The input was b\"{}\"", self.0.escape_ascii());
        }
    }
}
