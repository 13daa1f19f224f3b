//! Reading claims, and groups that did not fit in them.

use crate::remote::http_client::{Answer, Remote, https_url, under};
use portcullis_api::provider_options;
use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

pub(super) const OVERAGE: &str = "your account is in too many groups for the provider to list them in a token (groups \
    overage); an administrator must set the option graph for this provider, or have it send fewer groups";

/// Any user may be able to make a group, and to choose its other properties, such as `displayName` or `mailNickname`.
const GRAPH_NAME_PROPERTIES: [&str; 3] = ["id", "onPremisesSamAccountName", "onPremisesSecurityIdentifier"];

#[derive(Deserialize)]
pub(super) struct Claims(Map<String, Value>);

pub(super) enum Groups {
    Listed(Vec<String>),
    Absent,
    /// The provider says that there are some, and does not list them.
    Elsewhere,
}

impl Claims {
    pub fn of_subject(sub: String) -> Self {
        Self(Map::from_iter([("sub".to_owned(), sub.into())]))
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name)
    }

    /// Empty unless it is a string.
    pub fn text(&self, name: &str) -> &str {
        self.get(name).and_then(Value::as_str).unwrap_or_default()
    }

    pub fn first(&self, names: &[String]) -> String {
        names.iter().map(|name| self.text(name)).find(|text| !text.is_empty()).unwrap_or_default().to_owned()
    }

    pub fn overlay(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn groups(&self, names: &[String]) -> Groups {
        let group = |item: &Value| match item {
            Value::String(name) => Some(name.clone()),
            Value::Number(id) => Some(id.to_string()),
            _ => None,
        };
        let is_elsewhere = |name: &str| {
            self.get("_claim_names").is_some_and(|distributed| distributed.get(name).is_some())
                || (name == "groups" && self.get("hasgroups").is_some_and(|flag| flag == true || flag == "true"))
        };
        let read = |name: &String| match self.get(name) {
            Some(Value::Array(items)) if !items.is_empty() => {
                Some(Groups::Listed(items.iter().filter_map(group).collect()))
            }
            Some(Value::String(one)) => Some(Groups::Listed(vec![one.clone()])),
            _ if is_elsewhere(name) => Some(Groups::Elsewhere),
            Some(Value::Array(_)) => Some(Groups::Listed(Vec::new())),
            _ => None,
        };
        names.iter().find_map(read).unwrap_or(Groups::Absent)
    }
}

/// Microsoft Graph, at the admin's address. The one in the token is never used: the person's token would go there.
pub(super) struct Graph {
    url: Url,
    property: String,
}

#[derive(Deserialize)]
struct Page {
    value: Vec<Claims>,
    #[serde(rename = "@odata.nextLink")]
    next: Option<String>,
}

impl Graph {
    pub fn new(options: &provider_options::Graph) -> Result<Self, String> {
        let property = if options.name_property.is_empty() { "id" } else { &options.name_property }.to_owned();
        if !GRAPH_NAME_PROPERTIES.contains(&property.as_str()) {
            return Err(format!(
                "the option graph.nameProperty must be one of {}, since a user could make a group with any other name",
                GRAPH_NAME_PROPERTIES.join(", ")
            ));
        }
        // Asking for groups alone would be an advanced query, which Graph answers from an index that lags.
        let mut url = under(&https_url("the option graph.url", &options.url)?, "me/transitiveMemberOf");
        url.set_query(Some(&format!("$select={property},securityEnabled&$top=999")));
        Ok(Self { url, property })
    }

    /// The person's security groups. Graph also lists their roles, and mailing lists that anyone may be able to join.
    pub async fn groups(&self, remote: &Remote, token: &str) -> Result<Vec<String>, String> {
        let read = |answer: &Answer| answer.json().map(|Page { value, next }| (value, next));
        let mut groups = remote.list(&self.url, token, read).await?;
        groups.retain(|entry| entry.text("@odata.type") == "#microsoft.graph.group");
        // Graph blanks what the client may not read, and the token has said that there are groups.
        if groups.iter().all(|group| group.text(&self.property).is_empty()) {
            return Err(format!("Graph gave no group's {}; the client may need GroupMember.Read.All", self.property));
        }
        // A client that may read only IDs is not told which are mailing lists.
        groups.retain(|group| group.get("securityEnabled") != Some(&Value::Bool(false)));
        Ok(groups.iter().map(|group| group.text(&self.property).to_owned()).collect())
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
