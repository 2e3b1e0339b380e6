//! Hosts that answer as a test has set them up.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::Mutex;

use futures_util::future::BoxFuture;
use url::Url;

use crate::acme::{HttpAnswer, Network, NetworkError};

#[derive(Default)]
pub struct FakeNetwork {
    /// Any other host is at 192.0.2.1.
    pub hosts: Mutex<HashMap<String, Vec<IpAddr>>>,
    pub texts: Mutex<HashMap<String, Vec<String>>>,
    /// By URL: a status, and the body or the location.
    pub pages: Mutex<HashMap<String, (u16, String)>>,
    /// By server name.
    pub certificates: Mutex<HashMap<String, Vec<u8>>>,
    /// Every address that was connected to.
    pub reached: Mutex<Vec<SocketAddr>>,
}

impl FakeNetwork {
    pub fn place(&self, host: &str, addresses: &[&str]) {
        let addresses = addresses.iter().map(|one| one.parse().unwrap()).collect();
        self.hosts
            .lock()
            .unwrap()
            .insert(host.to_owned(), addresses);
    }

    pub fn serve(&self, url: &str, status: u16, text: &str) {
        let page = (status, text.to_owned());
        self.pages.lock().unwrap().insert(url.to_owned(), page);
    }

    /// Returns the addresses that were connected to since the last call.
    pub fn take_reached(&self) -> Vec<String> {
        let mut reached = self.reached.lock().unwrap();
        reached.drain(..).map(|one| one.to_string()).collect()
    }

    /// No host has IPv6.
    fn connect(&self, to: SocketAddr) -> Result<(), NetworkError> {
        self.reached.lock().unwrap().push(to);
        let unreachable = NetworkError::Unreachable("no route".to_owned());
        to.is_ipv4().then_some(()).ok_or(unreachable)
    }
}

impl Network for FakeNetwork {
    fn addresses<'a>(&'a self, host: &'a str) -> BoxFuture<'a, Result<Vec<IpAddr>, String>> {
        let placed = self.hosts.lock().unwrap().get(host).cloned();
        Box::pin(async { Ok(placed.unwrap_or(vec![[192, 0, 2, 1].into()])) })
    }

    fn texts<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Result<Vec<Vec<u8>>, String>> {
        let texts = self.texts.lock().unwrap().get(name).cloned();
        Box::pin(async { Ok(texts.into_iter().flatten().map(Vec::from).collect()) })
    }

    fn get<'a>(
        &'a self,
        to: SocketAddr,
        url: &'a Url,
    ) -> BoxFuture<'a, Result<HttpAnswer, NetworkError>> {
        Box::pin(async move {
            self.connect(to)?;
            let page = self.pages.lock().unwrap().get(url.as_str()).cloned();
            let (status, text) = page.unwrap_or((404, "secret".to_owned()));
            Ok(HttpAnswer {
                status,
                location: Some(text.clone()),
                body: text.into(),
            })
        })
    }

    fn challenge_certificate<'a>(
        &'a self,
        to: SocketAddr,
        server_name: &'a str,
    ) -> BoxFuture<'a, Result<Vec<u8>, NetworkError>> {
        Box::pin(async move {
            self.connect(to)?;
            let certificate = self.certificates.lock().unwrap().get(server_name).cloned();
            certificate.ok_or(NetworkError::Failed("knows no such name".to_owned()))
        })
    }
}
