//! The MD5-crypt algorithm, which is used only to verify hashes in old files. Apache's apr1 is the same algorithm with
//! a different prefix. The tests compare both with `htpasswd` and `openssl passwd`.

use md5::{Digest, Md5};

const ROUNDS: u32 = 1000;

/// `prefix` is `$1$` or `$apr1$`.
pub(super) fn md5_crypt(password: &[u8], prefix: &[u8], salt: &[u8]) -> [u8; 16] {
    let alternate = Md5::new().chain_update(password).chain_update(salt).chain_update(password).finalize();

    let mut initial = Md5::new().chain_update(password).chain_update(prefix).chain_update(salt);
    for &byte in alternate.iter().cycle().take(password.len()) {
        initial.update([byte]);
    }
    // One byte is added for each bit of the password's length, starting with the lowest bit.
    let first_byte = password.first().copied().unwrap_or(0);
    let mut length = password.len();
    while length > 0 {
        initial.update([if length & 1 == 1 { 0 } else { first_byte }]);
        length >>= 1;
    }

    let mut digest = initial.finalize();
    for round in 0..ROUNDS {
        let is_odd = round % 2 == 1;
        let mut hasher = Md5::new();
        hasher.update(if is_odd { password } else { digest.as_slice() });
        if round % 3 != 0 {
            hasher.update(salt);
        }
        if round % 7 != 0 {
            hasher.update(password);
        }
        hasher.update(if is_odd { digest.as_slice() } else { password });
        digest = hasher.finalize();
    }
    digest.into()
}
