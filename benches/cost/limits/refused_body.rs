//! The 5 s for which a listener discards the body of a request that it has refused.

use super::listener::{Listener, send};
use crate::harness::sockets::read_status;
use std::time::{Duration, Instant};

const UNDER: Duration = Duration::from_secs(4);
const OVER: Duration = Duration::from_secs(6);
/// No listener takes a body of this size.
const BODY_BYTES: usize = 17 << 20;
/// A client learns of the close only at its second write after it, so the writes are frequent.
const PAUSE: Duration = Duration::from_millis(50);

pub async fn check(listener: &Listener<'_>) {
    tokio::join!(keep_sending(listener, UNDER), keep_sending(listener, OVER));
}

async fn keep_sending(listener: &Listener<'_>, length: Duration) {
    let case = format!("{:?}: a refused body that is sent for {length:?}", listener.kind);
    let mut stream = listener.connect().await;
    send(&mut stream, listener.post_head(BODY_BYTES).as_bytes()).await.unwrap();
    let started = Instant::now();
    while started.elapsed() < length {
        if send(&mut stream, &[b'a'; 1024]).await.is_err() {
            let lasted = started.elapsed();
            println!("{case}: reset after {lasted:.1?}");
            assert!(length == OVER && lasted > UNDER, "{case}: it was reset too soon");
            return;
        }
        tokio::time::sleep(PAUSE).await;
    }
    assert_eq!(length, UNDER, "{case}: it was never reset");
    assert_eq!(read_status(&mut stream).await, Some(413), "{case}");
    println!("{case}: 413");
}
