//! The access review as CSV that is safe to open in a spreadsheet.

use crate::text::one_line;
use csv::{QuoteStyle, WriterBuilder};
use jiff::Timestamp;
use portcullis_api::people::{AccessReview, EffectiveBinding, ReviewedPerson};
use portcullis_api::well_known::OAUTH_GROUP;

const COLUMNS: [&str; 12] = [
    "name",
    "full_name",
    "providers",
    "state",
    "groups",
    "grants",
    "factors",
    "last_login",
    "dormant",
    "orphaned",
    "roles",
    "cluster",
];
/// A spreadsheet runs a cell that starts with one of these as a formula. Some take the wide forms too.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

/// After the people comes a row with the roles of everyone who logs in, and one for each member that is incomplete.
pub fn to_csv(review: &AccessReview) -> String {
    let mut everyone: [String; COLUMNS.len()] = Default::default();
    let [name, full_name, .., roles, _] = &mut everyone;
    OAUTH_GROUP.clone_into(name);
    "Everyone who logs in".clone_into(full_name);
    *roles = list(review.everyone.iter().map(EffectiveBinding::to_string));

    let gaps = review.members.iter().filter(|member| !member.gap.is_empty()).map(|member| {
        let mut row: [String; COLUMNS.len()] = Default::default();
        let [_, full_name, .., cluster] = &mut row;
        (*full_name, *cluster) = (format!("Incomplete: {}", member.gap), member.name.clone());
        row
    });
    let people = review.people.iter().map(row);
    let rows = [COLUMNS.map(str::to_owned)].into_iter().chain(people).chain([everyone]).chain(gaps);
    let mut writer = WriterBuilder::new().quote_style(QuoteStyle::Always).from_writer(Vec::new());
    // Only a hub has the last column.
    let columns = COLUMNS.len() - usize::from(review.members.is_empty());
    for row in rows {
        // Rows of equal length cannot fail to be written to memory.
        writer.write_record(row.iter().take(columns).map(|text| as_text(text))).ok();
    }
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned()
}

fn row(ReviewedPerson { person, dormant, orphaned, cluster }: &ReviewedPerson) -> [String; COLUMNS.len()] {
    let time = |time: Option<Timestamp>| time.map(|time| format!("{time:.0}")).unwrap_or_default();
    [
        person.name.clone(),
        person.full_name.clone(),
        person.providers.join(", "),
        person.state.to_string(),
        person.groups.join(", "),
        list(person.grants.iter().map(|grant| format!("{} until {}", grant.group, time(grant.ends_at)))),
        list(person.factors.iter().map(|factor| factor.r#type.clone())),
        time(person.last_login),
        dormant.to_string(),
        orphaned.to_string(),
        list(person.bindings.iter().flatten().map(EffectiveBinding::to_string)),
        cluster.clone(),
    ]
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

/// Where the list separator is a semicolon, a spreadsheet starts a new cell at each one, even inside these quotes.
fn as_text(text: &str) -> String {
    let guard = |part: &str| {
        let is_formula = part.trim_start_matches([' ', '"']).starts_with(FORMULA_STARTS);
        if is_formula { format!("'{part}") } else { part.to_owned() }
    };
    one_line(text).split(';').map(guard).collect::<Vec<_>>().join(";")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cell_can_become_a_formula() {
        for (text, cell) in [
            ("=1+1", "'=1+1"),
            ("\t\r @SUM(A1)", "'@SUM(A1)"),
            ("-2", "'-2"),
            ("a;+1; \"=2", "a;'+1;' \"=2"),
            ("a\n=1", "a =1"),
            ("＝1", "'＝1"),
            ("jean-luc@example.com", "jean-luc@example.com"),
        ] {
            assert_eq!(as_text(text), cell);
        }
    }

    #[test]
    fn fuzzed_names_add_no_row_no_column_and_no_formula() {
        portcullis_fuzz::fuzz_text(400, &["Alice", "=1+1", "a;\"@b\",-c"], ";|;=|+|@|＝|\",\"|\u{202e}", |text| {
            let mut reviewed = ReviewedPerson::default();
            reviewed.person.name = text.to_owned();
            reviewed.person.groups = vec![text.to_owned(); 2];
            let output = to_csv(&AccessReview { people: vec![reviewed], ..AccessReview::default() });
            assert_eq!(output.split_terminator(['\n', '\r']).count(), 3);
            let row = csv::Reader::from_reader(output.as_bytes()).into_records().next().unwrap().unwrap();
            assert_eq!(row[0].replace('\'', ""), one_line(text).replace('\'', ""));
            for cell in row.iter().flat_map(|cell| cell.split(';')) {
                assert!(!cell.replace('"', "").trim_start().starts_with(FORMULA_STARTS), "{cell}");
            }
            (row[0].matches('\'').count().min(4), text.contains(';'))
        });
    }
}
