//! Reading claims, and groups that did not fit in them.

use crate::remote::{Answer, Remote, https_url, under};
use portcullis_api::provider_options;
use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

pub(super) const OVERAGE: &str = "your account is in too many groups for the provider to list them in a token (groups \
    overage); an administrator must set the option graph for this provider, or have it send fewer groups";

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
        if !property.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return Err("the option graph.nameProperty must be one property of a group".into());
        }
        let mut url =
            under(&https_url("the option graph.url", &options.url)?, "me/transitiveMemberOf/microsoft.graph.group");
        url.set_query(Some(&format!("$select={property}&$top=999")));
        Ok(Self { url, property })
    }

    pub async fn groups(&self, remote: &Remote, token: &str) -> Result<Vec<String>, String> {
        let read = |answer: &Answer| {
            let Page { value, next } = answer.json()?;
            Ok((value.iter().map(|group| group.text(&self.property).to_owned()).collect(), next))
        };
        let groups = remote.list(&self.url, token, read).await?;
        // Graph blanks what the client may not read, and the token has said that there are groups.
        if groups.iter().all(String::is_empty) {
            return Err(format!("Graph gave no group's {}; the client may need GroupMember.Read.All", self.property));
        }
        Ok(groups)
    }
}
