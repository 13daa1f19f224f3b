//! The text of a message, which must mean the same in Slack and in Mattermost.

use portcullis_api::well_known::CONSOLE_PATH;
use portcullis_identity::audit::{Change, Decision, Event, Line};

/// A name or a reason is cut off after this many characters.
const MAX_QUOTED_CHARACTERS: usize = 600;
const ZERO_WIDTH_SPACE: char = '\u{200b}';

pub(super) struct Notice {
    sentence: String,
    /// The ID of the request, if someone has yet to decide it.
    to_decide: Option<String>,
}

impl Notice {
    /// Returns `None` for a line that the channel is not told about.
    pub fn of(line: &Line<'_>) -> Option<Self> {
        use Change::{AccessApproved, AccessDenied, AccessEnded, AccessExpired, AccessGranted, AccessRequested};
        let (Event::Change(change), Decision::Allow) = (line.event, line.decision) else { return None };
        let facts = line.facts;
        let [actor, user, group, id] = [facts.actor, facts.user, facts.group, facts.grant].map(quote);
        let mut sentence = match change {
            AccessRequested => format!("{user} asks for the group {group}"),
            AccessGranted => format!("{actor} has granted {user} the group {group}"),
            AccessApproved => format!("{actor} has approved the request of {user} for the group {group}"),
            AccessDenied => format!("{actor} has denied the request of {user} for the group {group}"),
            AccessEnded => format!("{actor} has ended the grant or request of {user} for the group {group}"),
            AccessExpired => format!("The grant or request of {user} for the group {group} has expired"),
            _ => return None,
        };
        sentence += &format!(" (ID {id})");
        if !facts.detail.is_empty() {
            sentence += &format!(": {}", quote(facts.detail));
        }
        Some(Self { sentence, to_decide: (change == AccessRequested).then(|| facts.grant.to_owned()) })
    }

    /// The issuer's address tells the clusters apart, if several share a channel.
    pub fn text(&self, issuer: &str) -> String {
        let console = format!("{issuer}{CONSOLE_PATH}/access");
        match &self.to_decide {
            Some(id) => {
                let command = quote(&format!("portcullis access approve {id}"));
                format!("{}\nTo approve it, run {command} or open {console}", self.sentence)
            }
            None => format!("{}\n{console}", self.sentence),
        }
    }
}

/// Returns a code span, in which neither program reads markup.
///
/// Both still read `<...>` there as a link or a mention, and only Slack would decode an entity in its place. So those
/// characters give way to others that look like them. Slack also finds addresses there, which an invisible space breaks.
fn quote(text: &str) -> String {
    let mut quoted = String::from('`');
    let words = text.split(|character: char| character.is_whitespace() || character.is_control());
    let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    for character in line.chars().take(MAX_QUOTED_CHARACTERS) {
        match character {
            '`' => quoted.push('\''),
            '<' => quoted.push('‹'),
            '>' => quoted.push('›'),
            '&' => quoted.push('＆'),
            '@' | '#' | '~' | ':' | '.' => quoted.extend([character, ZERO_WIDTH_SPACE]),
            // These would reverse the text that follows.
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => quoted.push('?'),
            other => quoted.push(other),
        }
    }
    // Two backticks with nothing between them would open another span.
    if line.is_empty() {
        quoted.push('-');
    }
    quoted + "`"
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use portcullis_identity::audit::{Facts, Reason};

    pub fn line(change: Change, detail: &str) -> Line<'_> {
        let facts = Facts { actor: "bob", user: "alice", group: "admins", grant: "k3x9", detail, ..Facts::default() };
        Line { time: Default::default(), event: Event::Change(change), decision: Decision::Allow, facts }
    }

    #[test]
    fn a_request_says_how_to_approve_it_and_only_what_happened_to_access_is_told() {
        let text = |line: Line<'_>| Notice::of(&line).map(|notice| notice.text("https://login.example"));
        assert_eq!(
            text(line(Change::AccessRequested, "outage")).unwrap(),
            "`alice` asks for the group `admins` (ID `k3x9`): `outage`\n\
             To approve it, run `portcullis access approve k3x9` or open https://login.example/console/access"
        );
        for (change, words) in [
            (Change::AccessGranted, "`bob` has granted `alice`"),
            (Change::AccessApproved, "`bob` has approved"),
            (Change::AccessDenied, "`bob` has denied"),
            (Change::AccessEnded, "`bob` has ended"),
            (Change::AccessExpired, "has expired"),
        ] {
            let told = text(line(change, "")).unwrap();
            assert!(told.contains(words) && !told.contains("To approve"), "{told}");
        }
        assert_eq!(text(line(Change::UserDisabled, "")), None);
        assert_eq!(
            text(Line { decision: Decision::Deny(Reason::Forbidden), ..line(Change::AccessApproved, "") }),
            None
        );
    }

    #[test]
    fn a_persons_text_makes_no_mention_link_or_markup() {
        let typed = "` <!channel> &lt;@U1&gt; @all ~town #ops\r\n# [a](https://b.example) www.c.example \u{202e}";
        let quoted = quote(typed);
        let inside = quoted.strip_prefix('`').unwrap().strip_suffix('`').unwrap();
        for markup in ["`", "<", ">", "&", "\n", "@a", "@U", "~t", "#o", "://", ".example", "www.c", "\u{202e}"] {
            assert!(!inside.contains(markup), "{markup} in {quoted}");
        }
        assert_eq!(quote("alice@example.com").replace(ZERO_WIDTH_SPACE, ""), "`alice@example.com`");
        assert_eq!(quote(" \n"), "`-`");
        assert_eq!(quote(&"é".repeat(10_000)).chars().count(), MAX_QUOTED_CHARACTERS + 2);
    }
}
