//! Return codes. They have no room for a cause, so that goes to standard error.

use std::fmt::Display;
use std::io::Write;

use cryptoki_sys::*;
use picnic_client::ErrorKind;

pub type Result<T = ()> = std::result::Result<T, CK_RV>;

pub fn report(code: CK_RV, cause: impl Display) -> CK_RV {
    print(cause);
    code
}

pub fn warn(message: impl Display) {
    print(format_args!("warning: {message}"));
}

fn print(line: impl Display) {
    // A file of its own takes no lock that a fork could have copied.
    if let Ok(stderr) = std::os::fd::AsFd::as_fd(&std::io::stderr()).try_clone_to_owned() {
        drop(std::fs::File::from(stderr).write_all(format!("picnic-pkcs11: {line}\n").as_bytes()));
    }
}

pub fn from_server(error: picnic_client::Error) -> CK_RV {
    let code = match (error.kind(), error.reason()) {
        (ErrorKind::InvalidSignature, _) => return CKR_SIGNATURE_INVALID,
        (ErrorKind::InvalidInput, _) => CKR_DATA_LEN_RANGE,
        (ErrorKind::NotFound, _) => CKR_KEY_HANDLE_INVALID,
        (ErrorKind::Refused, None | Some("UNAUTHENTICATED")) => CKR_USER_NOT_LOGGED_IN,
        (ErrorKind::Refused, _) => CKR_FUNCTION_REJECTED,
        (ErrorKind::Overloaded, _) => CKR_FUNCTION_FAILED,
        _ => CKR_DEVICE_ERROR,
    };
    report(code, error)
}

pub fn in_key<E: Display>(name: &str) -> impl Fn(E) -> CK_RV {
    move |error| report(CKR_FUNCTION_FAILED, format!("key {name:?}: {error}"))
}

pub fn require(holds: bool, otherwise: CK_RV) -> Result {
    if holds { Ok(()) } else { Err(otherwise) }
}
