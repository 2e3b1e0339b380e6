//! The life of one HTTP/2 connection.

use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Poll, ready};
use std::time::Duration;

use futures_util::FutureExt;
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use picnic_core::Principal;
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep};

use crate::activity::Activity;
use crate::cork::Corked;
use crate::layer::CallLayer;

const MAX_HEADER_BYTES: u32 = 16 << 10;
/// For calls that are in progress when their connection is asked to close, such as a long export.
const CLOSE_GRACE: Duration = Duration::from_secs(3600);
/// In a drain, a connection with no call is closed after this, even if its client does not answer.
/// The PKCS#11 module and the OpenSSL provider read nothing between their calls.
const IDLE_GRACE: Duration = Duration::from_secs(1);
/// A connection waits this long after a call of its own is shed, so that the next ones are read and
/// refused together. One at a time, each finds the caches cold and leaves them so for a worker.
const SHED_PAUSE: Duration = Duration::from_millis(20);

pub async fn serve(stream: Corked, principal: Principal, layer: &Arc<CallLayer>) {
    let transport = &layer.transport;
    let activity = Arc::new(Activity::default());
    let stall = Duration::from_secs(transport.limits.stall_seconds.into());
    // Uneven, so that clients who came together do not all come back together.
    let spread = 0.9 + 0.2 * f64::from(getrandom::u32().unwrap_or(0)) / f64::from(u32::MAX);
    let age =
        Duration::from_secs(transport.limits.max_connection_age_seconds.into()).mul_f64(spread);

    let answer = service_fn(|request| {
        layer
            .answer(request, &principal, &activity)
            .map(Ok::<_, Infallible>)
    });
    let mut connection = pin!(
        http2::Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .max_concurrent_streams(transport.limits.max_streams())
            .max_header_list_size(MAX_HEADER_BYTES)
            .keep_alive_interval(stall)
            .keep_alive_timeout(stall)
            .auto_date_header(false)
            .serve_connection(TokioIo::new(stream.clone()), answer)
    );
    let mut time_to_go = pin!(async {
        tokio::select! {
            () = sleep(age) => (),
            () = transport.readiness.draining() => (),
            () = transport.readiness.turning_away() => (),
        }
    });
    let mut left_idle = pin!(async {
        transport.readiness.draining().await;
        activity.stays_idle_for(IDLE_GRACE).await;
    });
    let mut checks = interval_at(Instant::now() + stall, stall);
    checks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut before = activity.snapshot();
    let mut closing_since = None::<Instant>;
    let mut rest = pin!(sleep(SHED_PAUSE));
    let mut is_resting = false;
    let cause = loop {
        let paced = poll_fn(|context| {
            if !is_resting && activity.take_shed() {
                rest.as_mut().reset(Instant::now() + SHED_PAUSE);
                is_resting = true;
            }
            if is_resting {
                ready!(rest.as_mut().poll(context));
                is_resting = false;
            }
            match connection.as_mut().poll(context) {
                // The client has gone if that fails.
                Poll::Pending => match stream.poll_send(context) {
                    Poll::Ready(Err(_)) => Poll::Ready(Ok(())),
                    Poll::Ready(Ok(())) | Poll::Pending => Poll::Pending,
                },
                ended => ended,
            }
        });
        tokio::select! {
            ended = paced => match ended {
                Err(error) if error.is_timeout() => break "stalled",
                _ => return,
            },
            () = &mut time_to_go, if closing_since.is_none() => (),
            () = &mut left_idle, if closing_since.is_some() => return,
            _ = checks.tick() => {
                let now = activity.snapshot();
                let before = std::mem::replace(&mut before, now);
                match closing_since.map(|since| since.elapsed()) {
                    _ if now.is_stalled_since(before) => break "stalled",
                    Some(waited) if waited > CLOSE_GRACE => break "age",
                    Some(waited) if waited > stall / 2 && now.is_idle() => break "stalled",
                    // It may not even have sent its preface, before which no ping can find it out.
                    None if now.is_unused() || !transport.access.is_known(&principal) => (),
                    _ => continue,
                }
            }
        }
        connection.as_mut().graceful_shutdown();
        closing_since = Some(Instant::now());
    };
    transport.observer.connection_cut(cause);
    tracing::debug!(
        identity = &**principal.name(),
        cause,
        "cut off a connection"
    );
}
