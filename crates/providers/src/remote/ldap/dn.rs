//! Compares distinguished names (RFC 4514).

use crate::remote::account::lowercase;

/// Returns how many levels `dn` is below `base`, or `None` if it is not within `base`.
///
/// Whole components are compared, and not the ends of the two strings. Otherwise anyone who may name a group could end
/// its name in `\,ou=trusted`.
pub(super) fn depth_under(dn: &str, base: &str) -> Option<usize> {
    let dn = components(dn);
    let below_base = dn.strip_suffix(components(base).as_slice())?;
    Some(below_base.len())
}

pub(super) fn is_under(dn: &str, base: &str) -> bool {
    depth_under(dn, base).is_some()
}

/// Splits a DN at its commas, and normalizes the case and the spaces of each component.
fn components(dn: &str) -> Vec<String> {
    // With escaped backslashes and commas in their hex form, every comma that remains is a separator.
    let dn = lowercase(dn).replace(r"\\", r"\5c").replace(r"\,", r"\2c");
    let trim = |component: &str| component.split('=').map(str::trim).collect::<Vec<_>>().join("=");
    dn.split_terminator(',').map(trim).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_is_under_a_base_only_by_whole_components() {
        for (dn, base, expected) in [
            ("CN=a,OU=Groups,DC=example", "ou=groups, dc = example", true),
            (r"cn=a,ou=Doe\2C Inc,dc=example", r"ou=Doe\, Inc,dc=example", true),
            (r"cn=a\\,ou=groups,dc=example", "ou=groups,dc=example", true),
            ("cn=a,dc=example", "", true),
            (r"cn=a\,ou=groups,dc=example", "ou=groups,dc=example", false),
            ("cn=a,xou=groups,dc=example", "ou=groups,dc=example", false),
            ("cn=a,ou=\u{212a}ube,dc=example", "ou=kube,dc=example", false),
            ("dc=example", "ou=groups,dc=example", false),
        ] {
            assert_eq!(is_under(dn, base), expected, "{dn}");
        }
    }

    #[test]
    fn fuzzed_names_cannot_move_a_group_under_another_base() {
        let seeds = ["admins", "a,ou=trusted", r"a\,ou=trusted", r"a\\, OU = Trusted"];
        portcullis_fuzz::fuzz_text(400, &seeds, r",ou=trusted|\\|\,|\2c|\5c|+", |name| {
            // A directory may escape in either form.
            for (backslash, comma) in [(r"\\", r"\,"), (r"\5C", r"\2C")] {
                let dn = format!("cn={},dc=example", name.replace('\\', backslash).replace(',', comma));
                assert_eq!(depth_under(&dn, "dc=example"), Some(1));
                assert!(!is_under(&dn, "ou=trusted,dc=example"));
            }
            assert_eq!(depth_under(name, name), Some(0));
            (components(name).len().min(4), is_under(name, "ou=trusted"))
        });
    }
}
