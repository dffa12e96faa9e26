//! Sorting a million paths without waiting on memory.
//!
//! A plain sort follows two pointers for each comparison. This one compares eight bytes that it
//! keeps beside each pointer, and goes on to the next eight where they are equal.

const WORD: usize = size_of::<u64>();
/// This many paths stay in the processor's cache.
const FEW: usize = 1024;
/// Bounds the recursion, which paths that are all equal would never end.
const MAX_OFFSET: usize = 256;

pub fn sorted<'a>(paths: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut keyed = Vec::from_iter(paths.map(|path| (0, path)));
    sort_from(0, &mut keyed);
    keyed.into_iter().map(|(_, path)| path).collect()
}

/// The paths agree before `offset`.
fn sort_from(offset: usize, keyed: &mut [(u64, &str)]) {
    if keyed.len() <= FEW || offset >= MAX_OFFSET {
        return keyed.sort_unstable_by_key(|&(_, path)| path);
    }
    for (key, path) in keyed.iter_mut() {
        let mut word = [0; WORD];
        word.iter_mut().zip(path.bytes().skip(offset)).for_each(|(slot, byte)| *slot = byte);
        *key = u64::from_be_bytes(word);
    }
    keyed.sort_unstable_by_key(|&(key, _)| key);
    keyed.chunk_by_mut(|a, b| a.0 == b.0).for_each(|tied| sort_from(offset + WORD, tied));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_is_that_of_a_plain_sort() {
        let long = "x".repeat(MAX_OFFSET);
        let pieces = ["projects/", "a", "\0", "ö", &long];
        let mut dice = fastrand::Rng::with_seed(1);
        let path = |_| (0..dice.usize(..6)).map(|_| dice.choice(pieces).unwrap()).collect();
        let paths: Vec<String> = (0..30 * FEW).map(path).collect();
        let mut expected = paths.clone();
        expected.sort();
        assert!(sorted(paths.iter().map(String::as_str)) == expected);
    }
}
