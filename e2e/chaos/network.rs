//! Relays through which the processes reach each other, so that one can be cut off without root.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::{Arc, Mutex};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct Network {
    isolated: watch::Sender<BTreeSet<String>>,
    /// etcd's members all dial each other at one address, so only a header tells who is calling.
    members_by_header: Arc<Mutex<BTreeMap<String, String>>>,
}

impl Network {
    pub fn note_member(&self, name: &str, id: &serde_json::Value) {
        let id: u64 = id.as_str().unwrap().parse().unwrap();
        self.members_by_header.lock().unwrap().insert(format!("X-Server-From: {id:x}\r"), name.to_owned());
    }

    /// As in a real partition, connections stay open and fall silent.
    pub fn set_isolated(&self, name: &str, is_isolated: bool) {
        self.isolated.send_if_modified(|all| if is_isolated { all.insert(name.to_owned()) } else { all.remove(name) });
    }

    /// A URL that leads to `url`, unless one of `ends` is isolated, or the member of etcd that calls.
    pub async fn relay(&self, url: &str, ends: &[&str]) -> String {
        let (listener, (scheme, address)) =
            (TcpListener::bind("127.0.0.1:0").await.unwrap(), url.split_once("://").unwrap());
        let front = format!("{scheme}://{}", listener.local_addr().unwrap());
        let (network, address) = (self.clone(), address.to_owned());
        let ends: BTreeSet<String> = ends.iter().map(|&name| name.to_owned()).collect();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(network.clone().carry(client, address.clone(), ends.clone()));
            }
        });
        front
    }

    async fn carry(self, mut client: TcpStream, address: String, mut ends: BTreeSet<String>) -> io::Result<()> {
        let mut head = [0; 1024];
        client.peek(&mut head).await?;
        let (head, members) = (String::from_utf8_lossy(&head), self.members_by_header.lock().unwrap().clone());
        ends.extend(members.into_iter().filter(|(header, _)| head.contains(header)).map(|(_, name)| name));
        let mut copy = Box::pin(async {
            let mut server = TcpStream::connect(address).await?;
            client.set_nodelay(true).and(server.set_nodelay(true))?;
            tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
        });
        let mut isolated = self.isolated.subscribe();
        loop {
            isolated.wait_for(|all| all.is_disjoint(&ends)).await.unwrap();
            tokio::select! {
                biased;
                _ = isolated.changed() => {}
                outcome = &mut copy => return outcome,
            }
        }
    }
}
