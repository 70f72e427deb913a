//! The messages: a connection carries one line of JSON each way.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Change, Control, Error, Snapshot};

/// Goes up when a message changes its meaning. Replies may gain fields without that.
const VERSION: u32 = 1;
pub(crate) const MAX_REQUEST: usize = 1 << 20;
pub(crate) const MAX_REPLY: usize = 16 << 20;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    version: u32,
    switch: Option<String>,
    /// Without one, the request is for a snapshot.
    change: Option<Change>,
}

/// With neither a snapshot nor an error, it says that the change was made.
#[derive(Serialize, Deserialize)]
struct Reply {
    version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    snapshot: Option<Snapshot>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Error>,
}

fn encode(message: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(message).expect("every key is a string");
    line.push(b'\n');
    line
}

/// The version is read first, since the rest of another version's message may be anything.
fn decode<T: DeserializeOwned>(line: &[u8]) -> Result<T, String> {
    #[derive(Deserialize)]
    struct Head {
        version: u32,
    }
    let unreadable = |cause| format!("not a message of Weir's control protocol: {cause}");
    match serde_json::from_slice(line).map_err(unreadable)? {
        Head { version: VERSION } => serde_json::from_slice(line).map_err(unreadable),
        Head { version } => Err(format!(
            "the control protocol's versions differ, {version} and {VERSION}; \
             use the same weir at both ends"
        )),
    }
}

pub(crate) fn request(switch: Option<&str>, change: Option<&Change>) -> Result<Vec<u8>, Error> {
    let line = encode(&Request {
        version: VERSION,
        switch: switch.map(str::to_owned),
        change: change.cloned(),
    });
    match line.len() {
        ..=MAX_REQUEST => Ok(line),
        _ => Err(Error::Refused(format!(
            "a request has at most {MAX_REQUEST} bytes; make the change in parts"
        ))),
    }
}

/// The reply to a request.
pub fn answer(line: &[u8], control: &mut impl Control) -> Vec<u8> {
    let request = decode::<Request>(line).map_err(Error::Refused);
    reply(request.and_then(|request| match &request.change {
        Some(change) => {
            let made = control.change(request.switch.as_deref(), change);
            made.map(|()| None)
        }
        None => control.snapshot().map(Some),
    }))
}

pub(crate) fn reply(outcome: Result<Option<Snapshot>, Error>) -> Vec<u8> {
    let (snapshot, error) = match outcome {
        Ok(snapshot) => (snapshot, None),
        Err(error) => (None, Some(error)),
    };
    encode(&Reply {
        version: VERSION,
        snapshot,
        error,
    })
}

/// What a reply says.
pub fn outcome(line: &[u8]) -> Result<Option<Snapshot>, Error> {
    let reply: Reply = decode(line).map_err(Error::Unavailable)?;
    reply.error.map_or(Ok(reply.snapshot), Err)
}
