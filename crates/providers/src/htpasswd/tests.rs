use super::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::process::Command;

/// `{SHA}` of "password".
const SHA: &str = "{SHA}W6ph5Mm5Pz8GgiULbPgzG37mj9g=";

fn run(program: &str, arguments: &[&str]) -> String {
    let output = Command::new(program).args(arguments).output();
    let output = output.unwrap_or_else(|error| panic!("{program}: {error}; `cargo xtask test` installs it"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// Returns the line that Apache's `htpasswd` writes for this account.
fn apache(options: &str, name: &str, password: &str) -> String {
    let arguments: Vec<&str> = options.split(' ').chain(["-nb", name, password]).collect();
    run("htpasswd", &arguments)
}

fn accepts(file: impl AsRef<[u8]>, name: &str, password: &str) -> bool {
    let checker = Checker::new(PasswordFile::parse(file.as_ref()));
    checker.accepts(checker.file.hashes.get(name), password.as_bytes(), PasswordHash::verify)
}

fn passwords() -> Vec<String> {
    let by_length = [1, 15, 16, 17, 32, 33, 64, 65].map(|length| "abcdefg".chars().cycle().take(length).collect());
    by_length.into_iter().chain(["pä55 wörd:$€".to_owned()]).collect()
}

fn assert_only_its_password_works(line: &str, password: &str) {
    assert!(accepts(line, "alice", password), "{line}");
    assert!(!accepts(line, "alice", &format!("{password}x")), "{line}");
    assert!(!accepts(line, "Alice", password), "{line}");
}

#[test]
fn every_format_of_apaches_htpasswd_verifies() {
    for options in ["-B -C 4", "-m", "-s", "-2", "-5", "-2 -r 1234", "-5 -r 1000"] {
        for password in passwords() {
            assert_only_its_password_works(&apache(options, "alice", &password), &password);
        }
    }
}

#[test]
fn every_format_of_openssl_passwd_verifies() {
    for format in ["-1", "-apr1", "-5", "-6"] {
        for (password, salt) in passwords().iter().zip(["s", "my_salt!", "0123456789abcdefgh"].iter().cycle()) {
            let hash = run("openssl", &["passwd", format, "-salt", salt, password]);
            assert_only_its_password_works(&format!("alice:{hash}"), password);
        }
    }
}

#[test]
fn all_three_bcrypt_markers_verify() {
    let line = apache("-B -C 4", "alice", "secret");
    for marker in ["$2a$", "$2b$", "$2y$"] {
        assert_only_its_password_works(&line.replace("$2y$", marker), "secret");
    }
}

#[test]
fn a_password_longer_than_bcrypt_reads_still_logs_in() {
    let password = "long".repeat(30);
    assert!(accepts(apache("-B -C 4", "alice", &password), "alice", &password));
}

#[test]
fn empty_and_oversized_passwords_are_refused_without_hashing() {
    let checker = Checker::new(PasswordFile::parse(apache("-s", "alice", "").as_bytes()));
    for password in [vec![], vec![b'x'; 257]] {
        assert!(!checker.accepts(checker.file.hashes.get("alice"), &password, |_, _| panic!("hashed")));
    }
}

#[test]
fn files_as_people_save_them_read_like_a_clean_one() {
    let clean = format!("alice:{SHA}\nzoë:{SHA}\n");
    let utf16 = |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{clean}").encode_utf16().flat_map(bytes).collect();
    let saved: [Vec<u8>; 9] = [
        clean.replace('\n', "\r\n").into(),
        clean.replace('\n', "\r").into(),
        clean.trim_end().into(),
        format!("\u{feff}alice:{SHA}\n\u{feff}zoë:{SHA}").into(),
        format!("\n# staff\n  alice : {SHA} \t\n\n#joey:{SHA}\nzoë:{SHA}\n\n").into(),
        format!("alice:{SHA}:Alice Example:staff\nzoë:{SHA}:\n").into(),
        [b"# caf\xe9\n", clean.as_bytes()].concat(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    for (case, bytes) in saved.iter().enumerate() {
        let file = PasswordFile::parse(bytes);
        assert_eq!((file.cleaned().expose(), file.describe_faults()), (clean.as_str(), None), "case {case}");
    }
}

#[test]
fn a_bad_line_is_numbered_never_quoted_and_spoils_no_other() {
    let bcrypt = apache("-B -C 4", "marker", "x");
    let cases = [
        (b"marker".to_vec(), LineFault::NoColon),
        (format!(":{SHA}").into(), LineFault::BadName),
        (format!("marker\x1b:{SHA}").into(), LineFault::BadName),
        ([b"marker\xe9:", SHA.as_bytes()].concat(), LineFault::NotUtf8),
        (format!("marker:{SHA}joined:{SHA}").into(), LineFault::Joined),
        (format!("{bcrypt}joined:{SHA}").into(), LineFault::Joined),
        (b"plain:marker".to_vec(), HashFault::Unsupported.into()),
        (apache("-d", "marker", "x").into(), HashFault::Unsupported.into()),
        (bcrypt.split_at(40).0.into(), HashFault::Malformed.into()),
        (b"marker:$6$salt$".to_vec(), HashFault::Malformed.into()),
        (bcrypt.replace("$04$", "$31$").into(), HashFault::Cost.into()),
    ];
    for (line, fault) in cases {
        let saved = [format!("alice:{SHA}\r\n\r\n").as_bytes(), &line, format!("\r\nbob:{SHA}").as_bytes()].concat();
        let file = PasswordFile::parse(&saved);
        assert_eq!(file.faults, [(3, fault)]);
        assert_eq!(file.user_names().collect::<Vec<_>>(), ["alice", "bob"]);
        let report = file.describe_faults().unwrap();
        assert!(report.starts_with("line 3 ") && !report.contains("marker"), "{report}");
    }
}

#[test]
fn the_last_line_for_a_name_wins_even_if_it_is_broken() {
    let replaced = format!("alice:{SHA}\n{}", apache("-s", "alice", "newer"));
    assert!(accepts(&replaced, "alice", "newer") && !accepts(&replaced, "alice", "password"));
    assert!(!accepts(format!("alice:{SHA}\nalice:!locked"), "alice", "password"));
}

#[test]
fn every_refusal_does_the_same_work_and_a_decoy_admits_nobody() {
    let lines =
        [apache("-B -C 4", "a", "pw"), apache("-B -C 5", "b", "pw"), apache("-s", "c", "pw"), apache("-5", "d", "pw")];
    let checker = Checker::new(PasswordFile::parse(lines.join("\n").as_bytes()));
    let work = |name: &str, password: &str| {
        let mut classes = Vec::new();
        let accepted = checker.accepts(checker.file.hashes.get(name), password.as_bytes(), |hash, password| {
            classes.push(hash.cost_class());
            hash.verify(password)
        });
        classes.sort();
        (accepted, classes)
    };
    let unknown = work("nobody", "pw");
    assert_eq!((unknown.0, unknown.1.len()), (false, 4));
    for name in ["a", "b", "c", "d"] {
        assert_eq!(work(name, "wrong"), unknown, "{name}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn no_junk_disturbs_the_line_after_it(
        bytes in prop::collection::vec(any::<u8>(), 0..80),
        near_miss in r"(x:|\$|2y|apr1|5|6|rounds=|1000|\{SHA\}|é|\u{feff}| |#|[a-z./]{22}){0,12}",
    ) {
        let saved = [b"\n", bytes.as_slice(), format!("\n{near_miss}\nalice:{SHA}").as_bytes()].concat();
        prop_assert!(accepts(&saved, "alice", "password"));
        let cleaned = PasswordFile::parse(&saved).cleaned();
        prop_assert!(PasswordFile::parse(cleaned.expose().as_bytes()).cleaned() == cleaned);
    }
}

#[test]
fn fuzzed_files_keep_their_accounts_through_cleaning_and_editing() {
    let kinds = ["-B -C 4", "-m", "-2 -r 1000", "-5 -r 1000"];
    let lines = kinds.map(|options| format!("# a comment\r\n{}:more\nalice:{SHA}\n", apache(options, "bob", "x")));
    let utf16 = format!("\u{feff}alice:{SHA}\r\nbob:{SHA}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let seeds: Vec<Vec<u8>> = lines.into_iter().map(String::into_bytes).chain([utf16]).collect();
    let others = |file: &PasswordFile| -> Vec<String> {
        file.cleaned().expose().lines().filter(|line| !line.starts_with("alice:")).map(str::to_owned).collect()
    };
    portcullis_fuzz::fuzz(3000, &seeds, "alice|alice:|bob|$|$2y$|$1$|$6$|rounds=|{SHA}", |saved| {
        let file = PasswordFile::parse(saved);
        let again = PasswordFile::parse(file.cleaned().expose().as_bytes());
        assert!(again.faults.is_empty() && again.cleaned() == file.cleaned());
        if let Ok(edited) = PasswordFile::without(saved, "alice").map(|edited| PasswordFile::parse(&edited)) {
            assert!(!edited.has("alice") && others(&edited) == others(&file));
        }
        if let Ok(edited) =
            PasswordFile::with_hash(saved, "alice", &SHA.into()).map(|edited| PasswordFile::parse(&edited))
        {
            assert!(edited.has_hash("alice", &SHA.into()) && others(&edited) == others(&file));
        }
        let faults: Vec<_> = file.faults.iter().take(2).map(|(_, fault)| fault.to_string()).collect();
        (faults, file.user_names().len().min(4), file.has("alice"))
    });
}
