//! The MD5-crypt construction. Apache's apr1 differs only in its marker. Used to verify old hashes, never to make any.

use md5::{Digest, Md5};

pub(super) fn md5_crypt(password: &[u8], marker: &[u8], salt: &[u8]) -> [u8; 16] {
    let alternate = digest(&[password, salt, password]);
    let filler: Vec<u8> = alternate.iter().copied().cycle().take(password.len()).collect();
    // One byte for each binary digit of the password's length, lowest first.
    let length_digits: Vec<u8> = (0..usize::BITS - password.len().leading_zeros())
        .map(|place| if password.len() >> place & 1 == 1 { 0 } else { password.first().copied().unwrap_or(0) })
        .collect();
    let first = digest(&[password, marker, salt, &filler, &length_digits]);

    (0..1000).fold(first, |previous, round| {
        let (head, tail) =
            if round % 2 == 1 { (password, previous.as_slice()) } else { (previous.as_slice(), password) };
        let salt = if round % 3 == 0 { &[] } else { salt };
        let middle = if round % 7 == 0 { &[] } else { password };
        digest(&[head, salt, middle, tail])
    })
}

fn digest(parts: &[&[u8]]) -> [u8; 16] {
    parts.iter().fold(Md5::new(), Digest::chain_update).finalize().into()
}
