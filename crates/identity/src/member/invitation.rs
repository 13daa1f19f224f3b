//! The text that `cluster invite` prints, and `cluster join` takes.

use crate::error::Error;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use portcullis_api::Secret;
use portcullis_api::clusters::{Address, check_name};
use portcullis_api::installation::Origin;
use serde::{Deserialize, Serialize};

const PREFIX: &str = "portcullis-join.";

/// It holds the hub's certificate authority, so that the member need not trust anything on first use.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Invitation {
    pub hub: Address,
    pub name: String,
    pub secret: Secret,
}

impl Invitation {
    pub fn encode(&self) -> String {
        format!("{PREFIX}{}", URL_SAFE_NO_PAD.encode(serde_json::to_vec(self).unwrap_or_default()))
    }

    /// A terminal or a chat may have broken the text into lines, or put it in quotes. It may come with its command.
    pub fn parse(pasted: &str) -> Result<Self, Error> {
        let text: String = pasted.split_whitespace().collect();
        let encoded =
            text.trim_end_matches(['"', '\'', '`']).split_once(PREFIX).map(|(_, rest)| rest).ok_or_else(|| {
                Error::Malformed(format!(
                    "that is no invitation from `portcullis cluster invite`, which starts with {PREFIX}"
                ))
            })?;
        let invitation =
            URL_SAFE_NO_PAD.decode(encoded).ok().and_then(|json| serde_json::from_slice::<Self>(&json).ok());
        let is_sound = |it: &Self| Origin::parse(&it.hub.url).is_some() && check_name(&it.name).is_ok();
        invitation.filter(is_sound).ok_or_else(|| Error::Malformed("the invitation is cut short or damaged".to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn invitation(url: &str) -> Invitation {
        let hub = Address { url: url.to_owned(), authority: String::new() };
        Invitation { hub, name: "prod".to_owned(), secret: "secret".into() }
    }

    #[test]
    fn it_is_read_as_people_paste_it() {
        let text = invitation("https://login.example").encode();
        let (start, end) = text.split_at(40);
        for pasted in [
            text.clone(),
            format!("  {start}\r\n  {end}\n"),
            format!("`{text}`"),
            format!("\u{feff}{text}"),
            format!("portcullis cluster join {text}"),
        ] {
            assert_eq!(Invitation::parse(&pasted).unwrap(), invitation("https://login.example"));
        }
    }

    #[test]
    fn one_that_is_cut_short_or_leads_elsewhere_is_refused() {
        let text = invitation("https://login.example").encode();
        for length in 0..text.len() {
            assert!(Invitation::parse(text.split_at(length).0).is_err(), "{length}");
        }
        for url in ["http://login.example", "https://login.example/path", "file:///etc/passwd"] {
            assert!(Invitation::parse(&invitation(url).encode()).is_err(), "{url}");
        }
    }

    #[test]
    fn fuzzed_invitations_lead_to_an_https_origin_and_survive_a_round_trip() {
        let sound = invitation("https://login.example:8443");
        let seeds = [format!("portcullis cluster join '{}'", sound.encode()), serde_json::to_string(&sound).unwrap()];
        portcullis_fuzz::fuzz(2000, &seeds, "portcullis-join.|`|@|?|.|\\n|http://", |input| {
            // Few changes to base64 give JSON, so the input is also tried as what is encoded.
            [String::from_utf8_lossy(input).into_owned(), format!("{PREFIX}{}", URL_SAFE_NO_PAD.encode(input))].map(
                |text| {
                    let read = Invitation::parse(&text).ok()?;
                    let url = url::Url::parse(&read.hub.url).unwrap();
                    assert_eq!((url.scheme(), url.username(), url.path(), url.query()), ("https", "", "/", None));
                    assert_eq!(check_name(&read.name), Ok(()));
                    assert_eq!(Invitation::parse(&read.encode()).unwrap(), read);
                    Some(read == sound)
                },
            )
        });
    }
}
