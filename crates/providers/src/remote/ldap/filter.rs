//! Checks and builds search filters (RFC 4515).
//!
//! OpenShift reads filters more loosely than the standard and the ldap3 crate do. So a configured filter is rewritten
//! in the standard form that has the same meaning.

use super::attribute_alias::alias;
use ldap3::{ldap_escape, parse_filter};

/// Filters are parsed by recursion, so a deeper one could overflow the stack.
pub(super) const MAX_FILTER_DEPTH: usize = 32;
const ANY_ENTRY: &str = "(objectClass=*)";
const UNBALANCED: &str = "its filter must be a valid LDAP filter, but its parentheses do not pair up";
const INVALID: &str = r"its filter must be a valid LDAP filter, in which a \ starts an escape such as \2a";

/// `attribute` can end in a matching rule, as in `uid:caseExactMatch:`.
pub(super) fn equality_filter(attribute: &str, value: &str) -> String {
    format!("({}={})", aliased(attribute), ldap_escape(value))
}

pub(super) fn presence_filter(attribute: &str) -> String {
    format!("({}=*)", alias(split_matching_rule(attribute).0))
}

/// Every byte is escaped, so that the value can be binary.
pub(super) fn binary_filter(attribute: &str, value: &[u8]) -> String {
    let escaped: String = value.iter().map(|byte| format!("\\{byte:02x}")).collect();
    format!("({}={escaped})", aliased(attribute))
}

fn split_matching_rule(attribute: &str) -> (&str, &str) {
    attribute.split_at(attribute.find(':').unwrap_or(attribute.len()))
}

fn aliased(attribute: &str) -> String {
    let (name, matching_rule) = split_matching_rule(attribute);
    format!("{}{matching_rule}", alias(name))
}

/// Returns `name`, or `default` if it is empty. Fails unless it can be put into a filter as an attribute.
pub(super) fn checked_attribute(name: &str, default: &str) -> Result<String, String> {
    let name = if name.is_empty() { default } else { name };
    let has_allowed_characters = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.;:".contains(&byte));
    if has_allowed_characters && parse_filter(equality_filter(name, "x")).is_ok() {
        return Ok(name.to_owned());
    }
    Err(format!("{name:?} is not the name of an attribute"))
}

/// Returns `filter` in the standard form, or one that matches any entry if it is empty.
pub(super) fn checked_filter(filter: &str) -> Result<String, String> {
    let filter = if filter.is_empty() { ANY_ENTRY } else { filter };
    let mut rest = filter.strip_prefix('(').ok_or("its filter must be a valid LDAP filter, in parentheses")?;
    let standard = read_filter(&mut rest, 1)?;
    if rest.starts_with('(') {
        return Err("its filter must be one filter; join several as (&(A)(B)) or (|(A)(B))".into());
    }
    if !rest.is_empty() {
        return Err(UNBALANCED.into());
    }
    parse_filter(&standard).map_err(|()| INVALID)?;
    Ok(standard)
}

/// Reads a filter whose opening parenthesis has been read, up to and including its closing one.
fn read_filter(rest: &mut &str, depth: usize) -> Result<String, String> {
    if depth > MAX_FILTER_DEPTH {
        return Err(format!("its filter is nested more than {MAX_FILTER_DEPTH} deep"));
    }
    // The operand of a negation needs no parentheses of its own.
    if take(rest, '!') {
        return Ok(format!("(!{})", read_filter(rest, depth + 1)?));
    }
    let standard = if take(rest, '(') {
        // A spare pair of parentheses means nothing.
        read_filter(rest, depth + 1)?
    } else if let Some(operator) = ['&', '|'].into_iter().find(|&operator| take(rest, operator)) {
        let mut operands = String::new();
        while take(rest, '(') {
            operands.push_str(&read_filter(rest, depth + 1)?);
        }
        format!("({operator}{operands})")
    } else {
        let (comparison, after) = rest.split_at(rest.find(')').ok_or(UNBALANCED)?);
        *rest = after;
        standard_comparison(comparison)?
    };
    if take(rest, ')') {
        Ok(standard)
    } else if rest.starts_with(char::is_whitespace) {
        Err("its filter must have no spaces between its parts".into())
    } else {
        Err(UNBALANCED.into())
    }
}

fn take(rest: &mut &str, expected: char) -> bool {
    rest.strip_prefix(expected).map(|after| *rest = after).is_some()
}

/// `comparison` is what stands between the parentheses, such as `uidNumber>=1000`.
fn standard_comparison(comparison: &str) -> Result<String, &'static str> {
    let (left, value) = comparison.split_once('=').ok_or("each comparison in its filter must have an =")?;
    let (attribute, operator) = match left.strip_suffix(['<', '>', '~']) {
        Some(attribute) => left.split_at(attribute.len()),
        None => (left, ""),
    };
    if attribute.contains('(') {
        return Err(UNBALANCED);
    }
    let mut value = value.replace('(', r"\28").replace('\0', r"\00");
    let has_wildcards = operator.is_empty() && !attribute.contains(':');
    if has_wildcards {
        while value.contains("**") {
            value = value.replace("**", "*");
        }
    } else {
        value = value.replace('*', r"\2a");
    }
    Ok(format!("({}{operator}={value})", aliased(attribute)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_openshift_reads_is_rewritten_with_the_same_meaning() {
        for (configured, standard) in [
            ("((ou=ops))", "(ou=ops)"),
            ("(&(((ou=ops)))(objectClass=person))", "(&(ou=ops)(objectClass=person))"),
            ("((!((|(a=b)(c=d)))))", "(!(|(a=b)(c=d)))"),
            ("(!a=b)", "(!(a=b))"),
            ("(&(!&(a=b)(c=d))(e=f))", "(&(!(&(a=b)(c=d)))(e=f))"),
            (r"(cn=Ops (EU\29)", r"(cn=Ops \28EU\29)"),
            ("(cn=a***b**)", "(cn=a*b*)"),
            ("(&(a>=*)(b~=c*)(d:=*)(e<=f=g))", r"(&(a>=\2a)(b~=c\2a)(d:=\2a)(e<=f=g))"),
            ("(:dn:2.5.13.5:=x)", "(:dn:2.5.13.5:=x)"),
            ("(&)", "(&)"),
        ] {
            assert_eq!(checked_filter(configured).as_deref(), Ok(standard), "{configured}");
        }
    }

    #[test]
    fn no_part_of_a_malformed_filter_is_dropped() {
        for (filter, fault) in [
            ("(a=b)(c=d)", "join several"),
            ("((a=b)(c=d))", "do not pair up"),
            ("(!(a=b)(c=d))", "do not pair up"),
            ("(&(a=b)", "do not pair up"),
            ("(a=b))", "do not pair up"),
            ("(x(a=b)", "do not pair up"),
            ("(& (a=b) (c=d))", "no spaces"),
            ("(admins)", "must have an ="),
            ("()", "must have an ="),
            (r"(cn=Doe\, Jane)", "starts an escape"),
            (&"(".repeat(100_000), "nested more than 32"),
            (&format!("({}", "!".repeat(100_000)), "nested more than 32"),
        ] {
            assert!(checked_filter(filter).is_err_and(|error| error.contains(fault)), "{fault}");
        }
    }

    #[test]
    fn fuzzed_filters_keep_every_comparison_and_stay_one_filter() {
        let seeds = ["(&((ou=ops))(!a_b=c*d**)(|(e>=1)(f~=*)))", r"(cn=Ops (EU\29)", "(a:dn:2.5.13.5:=x)"];
        portcullis_fuzz::fuzz_text(2000, &seeds, r"(&|(!|!|(a=b)|*|<=|:=|\2a|_|;", |text| {
            let standard = checked_filter(text)?;
            let comparisons = |filter: &str| filter.split(')').filter(|part| part.contains('=')).count();
            assert!(text.is_empty() || comparisons(&standard) == comparisons(text), "{standard}");
            let joined = parse_filter(format!("(&{standard}(a=b))")).unwrap();
            let operands = ldap3::asn1::ASNTag::into_structure(joined).expect_constructed().unwrap();
            assert_eq!(operands.len(), 2);
            Ok::<_, String>((operands[0].id, comparisons(&standard).min(8)))
        });
    }

    #[test]
    fn fuzzed_values_are_searched_for_as_they_are() {
        portcullis_fuzz::fuzz_text(2000, &["alice", "*)(uid=*", r"a\2a"], r"*|)(|\00", |value| {
            for filter in [equality_filter("uid", value), binary_filter("uid", value.as_bytes())] {
                let comparison = ldap3::asn1::ASNTag::into_structure(parse_filter(filter).unwrap());
                let sought = comparison.expect_constructed().unwrap().remove(1);
                assert_eq!(sought.expect_primitive().unwrap(), value.as_bytes());
            }
            ['*', '(', '\\', '\0'].map(|special| value.contains(special))
        });
    }
}
