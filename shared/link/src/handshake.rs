//! From a TCP connection to a [`Connection`]: TLS, then a hello that carries the protocol's version.

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::rustls::Error as TlsError;
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::frame::{self, MAX_FRAME, MESSAGE};
use crate::{Authority, Caller, Connection, Error, Fault, Fingerprint, Key, Pace, Result, tls};

/// The version of everything that follows it in the hello.
pub const PROTOCOL: u32 = 3;
/// All that a caller may send before its hello is complete, TLS included.
pub const STRANGER_BYTES: u64 = 16 << 10;

pub struct Dialler {
    connector: TlsConnector,
    pub pace: Pace,
    pub protocol: u32,
}

impl Dialler {
    pub fn new(pin: Fingerprint, key: &Key, certificate: Vec<u8>) -> Result<Self> {
        let connector = Arc::new(tls::client(pin, key, certificate)?).into();
        Ok(Self { connector, pace: Pace::default(), protocol: PROTOCOL })
    }

    /// The hello is sent only once the server has proved to be the pinned one.
    pub async fn dial<H: Serialize>(&self, address: &str, hello: &H) -> Result<Connection> {
        let unreachable = |why: io::Error| {
            Error::Lost(format!(
                "Cannot reach {address}: {why}. Check the address, the network, and that `branchline run` is active there."
            ))
        };
        let connect = async {
            let socket = TcpStream::connect(address).await.map_err(unreachable)?;
            socket.set_nodelay(true).map_err(unreachable)?;
            // The pin identifies the server, so its name plays no part.
            let name = ServerName::from(Ipv4Addr::UNSPECIFIED);
            self.connector.connect(name, socket).await.map_err(|error| {
                match error.get_ref().and_then(|inner| inner.downcast_ref()) {
                    Some(TlsError::InvalidCertificate(_)) => Error::Setup(format!(
                        "{address} is not the server that issued this node's invitation, so nothing was sent to it. \
                         Check the address; if the server has a new home, run `branchline join` here with a new code from it."
                    )),
                    Some(_) => unreachable(io::Error::other("what answers there is not Branchline")),
                    None => unreachable(io::Error::other("the connection was closed before Branchline answered")),
                }
            })
        };
        let no_answer = |_| unreachable(io::Error::other(format!("no answer in {:?}", self.pace.handshake)));
        let stream = timeout(self.pace.handshake, connect).await.map_err(no_answer)??;
        let connection = Connection::new(stream, address.to_owned(), self.pace, MAX_FRAME);
        connection.send(&(self.protocol, hello)).await?;
        Ok(connection)
    }
}

#[derive(Clone)]
pub struct Acceptor {
    acceptor: TlsAcceptor,
    pub pace: Pace,
    pub protocol: u32,
}

impl Acceptor {
    pub fn new(authority: &Authority) -> Result<Self> {
        Ok(Self { acceptor: Arc::new(tls::server(authority)?).into(), pace: Pace::default(), protocol: PROTOCOL })
    }

    /// `None` for a stranger, which is dropped without a word, and for another version, which is told so.
    pub async fn accept<H: DeserializeOwned>(&self, socket: TcpStream) -> Option<(Connection, Caller, H)> {
        let peer = socket.peer_addr().ok()?.to_string();
        socket.set_nodelay(true).ok()?;
        let (reader, writer) = socket.into_split();
        let greet = async {
            let mut stream = self.acceptor.accept(tokio::io::join(reader.take(STRANGER_BYTES), writer)).await.ok()?;
            let session = Some(stream.get_ref().1).filter(|session| session.alpn_protocol() == Some(tls::ALPN))?;
            let caller = Caller::new(session.peer_certificates()?.first()?.clone())?;
            let hello = frame::read(&mut stream, &(STRANGER_BYTES as usize).into(), self.pace.handshake).await.ok()?;
            Some((stream, caller, hello))
        };
        let (mut stream, caller, hello) = timeout(self.pace.handshake, greet).await.ok()??;
        let (version, hello) = postcard::take_from_bytes::<u32>(hello.strip_prefix(&[MESSAGE])?).ok()?;
        stream.get_mut().0.reader_mut().set_limit(u64::MAX);
        let connection = Connection::new(stream, peer, self.pace, STRANGER_BYTES as usize);
        let ours = self.protocol;
        if version != ours {
            let older = if version < ours { "This node" } else { "The server" };
            let reason = format!(
                "{older} is too old: the server speaks protocol {ours} and this node {version}. \
                 Upgrade Branchline on the older one; unsent rows are kept."
            );
            connection.close_with(Fault::Refused, &reason).await;
            return None;
        }
        Some((connection, caller, postcard::from_bytes(hello).ok()?))
    }
}
