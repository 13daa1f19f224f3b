//! Reads a list from kube-apiserver a page at a time, so that only what is wanted of it stays in memory.

use super::caller::Caller;
use portcullis_identity::Outage;
use portcullis_replica::{Params, Replica, Status};
use serde::Deserialize;
use serde::de::DeserializeOwned;

const PAGE_SIZE: usize = 500;
/// A page that is too large is asked for again with its size divided by this.
const PAGE_SIZE_DIVISOR: usize = 10;
const MAX_ITEMS: usize = 50_000;

/// Whose rights a list is read with.
#[derive(Clone, Copy)]
pub(super) enum Reader<'a> {
    Caller(&'a Caller<'a>),
    Replica(&'a Replica),
}

#[derive(Deserialize)]
struct Page<T> {
    metadata: PageMetadata,
    items: Option<Vec<T>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct PageMetadata {
    resource_version: String,
    #[serde(rename = "continue")]
    next_page: String,
}

impl Reader<'_> {
    /// Calls `visit` with each item, and returns the list's resource version.
    pub async fn list<T: DeserializeOwned>(
        self,
        path: &str,
        selectors: Params,
        mut visit: impl FnMut(T) -> Result<(), Status>,
    ) -> Result<String, Status> {
        let mut query = selectors;
        let mut page_size = PAGE_SIZE;
        let mut count = 0;
        loop {
            query = query.with("limit", &page_size.to_string());
            let Some(page) = self.page(&format!("{path}?{}", query.encode())).await? else {
                if page_size == 1 {
                    return Err(Status::too_large(format!("the objects in {path} are too large for the gateway")));
                }
                page_size = page_size.div_ceil(PAGE_SIZE_DIVISOR);
                continue;
            };
            page_size = PAGE_SIZE.min(page_size * 2);
            for item in page.items.unwrap_or_default() {
                count += 1;
                if count > MAX_ITEMS {
                    return Err(Status::too_large(format!(
                        "the gateway reads at most {MAX_ITEMS} objects from {path}"
                    )));
                }
                visit(item)?;
            }
            if page.metadata.next_page.is_empty() {
                return Ok(page.metadata.resource_version);
            }
            query = query.with("continue", &page.metadata.next_page);
        }
    }

    /// Returns `None` if the page is too large for the replica to read.
    async fn page<T: DeserializeOwned>(self, path: &str) -> Result<Option<Page<T>>, Status> {
        let page = match self {
            Self::Caller(caller) => Some(serde_json::from_value(caller.get(path).await?)),
            Self::Replica(replica) => replica.cluster.list(path).await?.map(|page| serde_json::from_slice(&page)),
        };
        Ok(page.transpose().map_err(Outage::cluster)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{FakeApiServer, TestGateway};

    #[tokio::test(start_paused = true)]
    async fn a_list_may_have_50_000_items_however_its_pages_fall() {
        for (numbers, expected) in [(50_000, Ok(())), (50_001, Err(413))] {
            let test = TestGateway::new(FakeApiServer { numbers, ..FakeApiServer::default() }).await;
            let mut visited = 0;
            let visit = |_: usize| {
                visited += 1;
                Ok(())
            };
            let outcome = Reader::Replica(&test.gateway.replica).list("/numbers", Params::default(), visit).await;
            assert_eq!(outcome.map(drop).map_err(|status| status.code.as_u16()), expected);
            assert_eq!(visited, 50_000);
        }
    }
}
