use super::{HttpClient, Page, Response};
use portcullis_api::provider::{Egress, External};
use portcullis_clock::Clock;
use portcullis_pki::certificate::{Authority, KeyedCertificate, Subject};
use portcullis_pki::tls::{self, ListenerKind};
use std::io;
use std::pin::pin;
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use url::Url;

/// Makes a body from the number that is a request's path.
type Answer = fn(usize) -> String;

/// Returns an authority in PEM, and its certificate for loopback.
fn certificates() -> (String, KeyedCertificate) {
    let now = Clock::system().now();
    let root = Authority::generate("root", now).unwrap();
    let pair = Authority::load(&root).unwrap().issue(Subject::Server(&["127.0.0.1".to_owned()].into()), now).unwrap();
    (root.certificate, pair)
}

/// Starts a server on loopback. Returns a client that trusts it, and its address.
async fn start(answer: Answer) -> (HttpClient, Url) {
    let (ca, pair) = certificates();
    let acceptor = TlsAcceptor::from(tls::server(&pair, ListenerKind::Browsers).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = Url::parse(&format!("https://{}", listener.local_addr().unwrap())).unwrap();
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(serve(socket, acceptor.clone(), answer));
        }
    });
    (HttpClient::new(&External { ca, ..External::default() }, &Egress::default()), url)
}

async fn serve(socket: TcpStream, acceptor: TlsAcceptor, answer: Answer) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let mut stream = BufReader::new(acceptor.accept(socket).await?);
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if stream.read_line(&mut head).await? == 0 {
                return Ok(());
            }
        }
        let path = head.split(' ').nth(1).unwrap();
        let body = answer(path.trim_start_matches('/').parse().unwrap());
        let response = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        stream.write_all(response.as_bytes()).await?;
        stream.flush().await?;
    }
}

#[tokio::test]
async fn a_response_may_have_1_mib() {
    let (client, url) = start(|bytes| "a".repeat(bytes)).await;
    let bytes_in = |response: Response| response.body.len();
    assert_eq!(client.get(&url.join("1048576").unwrap()).await.map(bytes_in), Ok(1 << 20));
    let fault = client.get(&url.join("1048577").unwrap()).await.map(bytes_in).unwrap_err();
    assert!(fault.ends_with("larger than 1048576 bytes"), "{fault}");
}

#[tokio::test(start_paused = true)]
async fn a_provider_has_10_seconds_to_answer() {
    // While a blocking task runs, the paused clock does not skip ahead during waits for a socket.
    let (_keep_running, stopped) = std::sync::mpsc::channel::<()>();
    tokio::task::spawn_blocking(move || stopped.recv());
    for (milliseconds, is_late) in [(9_990, false), (10_010, true)] {
        let (client, url) = start(|number| number.to_string()).await;
        let url = url.join("1").unwrap();
        let mut request = pin!(client.get(&url));
        assert!(futures::poll!(&mut request).is_pending());
        tokio::time::advance(Duration::from_millis(milliseconds)).await;
        let fault = request.await.err();
        assert_eq!(fault, is_late.then(|| format!("{url} did not answer within 10 s")));
    }
}

/// The pages count down to 1.
fn read_page(response: &Response) -> Result<Page<usize>, String> {
    let number: usize = response.json()?;
    Ok(Page { items: vec![number], next_link: (number > 1).then(|| (number - 1).to_string()) })
}

#[tokio::test]
async fn a_list_may_have_100_pages_and_a_longer_one_gives_no_items() {
    let (client, url) = start(|number| number.to_string()).await;
    let items = client.get_all_pages(&url.join("100").unwrap(), "token", read_page).await.unwrap();
    assert_eq!(items, Vec::from_iter((1..=100_usize).rev()));
    let fault = client.get_all_pages(&url.join("101").unwrap(), "token", read_page).await.unwrap_err();
    assert!(fault.ends_with("more than 100 pages"), "{fault}");
}
