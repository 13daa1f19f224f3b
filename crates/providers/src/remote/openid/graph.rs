//! Reads an Entra ID user's groups from Microsoft Graph, when they are too many to fit in a token.

use super::claims::Claims;
use crate::remote::http_client::{HttpClient, Page, Response};
use crate::remote::urls::{append_path, parse_https_url};
use portcullis_api::provider_options;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

/// The properties that may name a group. Any user may be able to make a group, and to choose its other properties, such
/// as `displayName` or `mailNickname`.
const NAME_PROPERTIES: [&str; 3] = ["id", "onPremisesSamAccountName", "onPremisesSecurityIdentifier"];

pub(super) struct Graph {
    /// This comes from the settings. The URL that a token names is never used, because the access token is sent here.
    url: Url,
    name_property: String,
}

#[derive(Deserialize)]
struct Collection {
    value: Vec<Claims>,
    #[serde(rename = "@odata.nextLink")]
    next_link: Option<String>,
}

impl Graph {
    pub fn new(options: &provider_options::Graph) -> Result<Self, String> {
        let property = if options.name_property.is_empty() { "id" } else { &options.name_property };
        if !NAME_PROPERTIES.contains(&property) {
            return Err(format!(
                "the option graph.nameProperty must be one of {}, since a user could make a group with any other name",
                NAME_PROPERTIES.join(", ")
            ));
        }
        // Filtering for groups in the request would make it an "advanced query", which Graph answers from a stale
        // index.
        let base = parse_https_url("the option graph.url", &options.url)?;
        let mut url = append_path(&base, "me/transitiveMemberOf");
        url.set_query(Some(&format!("$select={property},securityEnabled&$top=999")));
        Ok(Self { url, name_property: property.to_owned() })
    }

    /// Returns the person's security groups. Graph also lists their roles, and mailing lists that anyone may be able to
    /// join. Those are left out.
    pub async fn groups(&self, http: &HttpClient, access_token: &str) -> Result<Vec<String>, String> {
        let read_page = |response: &Response| {
            let Collection { value, next_link } = response.json()?;
            Ok(Page { items: value, next_link })
        };
        let mut groups = http.get_all_pages(&self.url, access_token, read_page).await?;
        groups.retain(|entry| entry.text("@odata.type") == "#microsoft.graph.group");
        // The token said that there are groups. If none has a name, Graph has blanked what our client may not read.
        let property = &self.name_property;
        if groups.iter().all(|group| group.text(property).is_empty()) {
            return Err(format!("Graph gave no group's {property}; the client may need GroupMember.Read.All"));
        }
        // A client that may read only IDs gets no `securityEnabled`, so only an explicit `false` excludes a group.
        groups.retain(|group| group.get("securityEnabled") != Some(&Value::Bool(false)));
        Ok(groups.iter().map(|group| group.text(property).to_owned()).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_is_named_only_by_what_a_user_cannot_choose() {
        let is_allowed = |property: &str| {
            let options =
                provider_options::Graph { url: "https://graph.example".into(), name_property: property.into() };
            Graph::new(&options).is_ok()
        };
        assert!(["", "id", "onPremisesSamAccountName"].into_iter().all(is_allowed));
        assert!(!["displayName", "DisplayName", "mail", "mailNickname", "id,displayName"].into_iter().any(is_allowed));
    }
}
