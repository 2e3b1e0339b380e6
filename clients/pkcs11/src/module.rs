//! The sessions and handles of one process. Their lock is never held during a call to the server.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cryptoki_sys::*;
use picnic_plugin::{Inherited, hold_across_fork};

use crate::certificates::Certificates;
use crate::error::{Result, report, require};
use crate::objects::{Key, Object, Source};
use crate::operation::{Operation, Purpose};
use crate::remote::Remote;
use crate::tokens::{TOKENS, Token};

static MODULE: Mutex<Option<Module>> = Mutex::new(None);

pub struct Module {
    pub remote: Remote,
    pub certificates: Arc<Certificates>,
    /// The name of the key whose certificate was stored last. Its issuers' may follow.
    pub last_certified: Option<String>,
    /// From a parent process. The child may go on with it, or initialize anew.
    is_inherited: bool,
    sessions: HashMap<CK_SESSION_HANDLE, Session>,
    is_logged_in: [bool; TOKENS.len()],
    objects: HashMap<CK_OBJECT_HANDLE, Arc<Object>>,
    handles: HashMap<(KeyVersion, Group), Vec<CK_OBJECT_HANDLE>>,
}

/// A key's name, and the number of a version.
pub type KeyVersion = (String, u32);

/// Those objects of a key that are fetched together.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Group {
    Keys,
    Certificates,
}

pub struct Session {
    pub slot: CK_SLOT_ID,
    flags: CK_FLAGS,
    pub found: Option<VecDeque<CK_OBJECT_HANDLE>>,
    signing: Option<Operation>,
    verifying: Option<Operation>,
}

fn lock() -> MutexGuard<'static, Option<Module>> {
    MODULE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn with<T>(work: impl FnOnce(&mut Module) -> Result<T>) -> Result<T> {
    work(lock().as_mut().ok_or(CKR_CRYPTOKI_NOT_INITIALIZED)?)
}

/// Returns the token and the server of a session that may change them.
pub fn for_writing(session: CK_SESSION_HANDLE) -> Result<(&'static Token, Remote)> {
    let (slot, flags, remote) = with(|module| {
        let &mut Session { slot, flags, .. } = module.session(session)?;
        Ok((slot, flags, module.remote.clone()))
    })?;
    if flags & CKF_RW_SESSION == 0 {
        let cause = "the session is read-only; open one with CKF_RW_SESSION";
        return Err(report(CKR_SESSION_READ_ONLY, cause));
    }
    Ok((Token::in_slot(slot)?, remote))
}

pub fn initialize() -> Result {
    hold_across_fork(&MODULE);
    let mut module = lock();
    require(
        module.as_ref().is_none_or(|module| module.is_inherited),
        CKR_CRYPTOKI_ALREADY_INITIALIZED,
    )?;
    let remote = Remote::from_environment()?;
    let certificates = remote
        .settings
        .certificates
        .as_deref()
        .map(Certificates::read)
        .transpose()?;
    remote.check()?;
    *module = Some(Module {
        remote,
        certificates: certificates.unwrap_or_default().into(),
        last_certified: None,
        is_inherited: false,
        sessions: HashMap::new(),
        is_logged_in: Default::default(),
        objects: HashMap::new(),
        handles: HashMap::new(),
    });
    Ok(())
}

pub fn finalize() -> Result {
    let module = lock().take();
    module.map(drop).ok_or(CKR_CRYPTOKI_NOT_INITIALIZED)
}

/// None is used twice, so one from before a `C_Finalize` cannot come to mean another key.
fn new_handle() -> CK_ULONG {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed) as CK_ULONG
}

impl Inherited for Module {
    fn enter_child(&mut self) {
        self.remote.connections.enter_child();
        self.is_inherited = true;
    }
}

impl Module {
    pub fn open_session(&mut self, slot: CK_SLOT_ID, flags: CK_FLAGS) -> Result<CK_SESSION_HANDLE> {
        Token::in_slot(slot)?;
        require(
            flags & CKF_SERIAL_SESSION != 0,
            CKR_SESSION_PARALLEL_NOT_SUPPORTED,
        )?;
        let handle = new_handle();
        self.sessions.insert(
            handle,
            Session {
                slot,
                flags,
                found: None,
                signing: None,
                verifying: None,
            },
        );
        Ok(handle)
    }

    pub fn close_sessions(&mut self, slot: CK_SLOT_ID, only: Option<CK_SESSION_HANDLE>) -> Result {
        Token::in_slot(slot)?;
        match only {
            Some(handle) => drop(self.sessions.remove(&handle)),
            None => self.sessions.retain(|_, session| session.slot != slot),
        }
        self.is_logged_in[slot as usize] &=
            self.sessions.values().any(|session| session.slot == slot);
        Ok(())
    }

    pub fn session(&mut self, handle: CK_SESSION_HANDLE) -> Result<&mut Session> {
        self.sessions
            .get_mut(&handle)
            .ok_or(CKR_SESSION_HANDLE_INVALID)
    }

    pub fn session_info(&mut self, handle: CK_SESSION_HANDLE) -> Result<CK_SESSION_INFO> {
        let &mut Session { slot, flags, .. } = self.session(handle)?;
        let state = match (
            flags & CKF_RW_SESSION != 0,
            self.is_logged_in[slot as usize],
        ) {
            (false, false) => CKS_RO_PUBLIC_SESSION,
            (false, true) => CKS_RO_USER_FUNCTIONS,
            (true, false) => CKS_RW_PUBLIC_SESSION,
            (true, true) => CKS_RW_USER_FUNCTIONS,
        };
        Ok(CK_SESSION_INFO {
            slotID: slot,
            state,
            flags,
            ulDeviceError: 0,
        })
    }

    /// The profile is the credential, so this changes only what sessions report.
    pub fn set_login(&mut self, handle: CK_SESSION_HANDLE, is_logged_in: bool) -> Result {
        let slot = self.session(handle)?.slot;
        let was_logged_in = std::mem::replace(&mut self.is_logged_in[slot as usize], is_logged_in);
        require(
            was_logged_in != is_logged_in,
            if is_logged_in {
                CKR_USER_ALREADY_LOGGED_IN
            } else {
                CKR_USER_NOT_LOGGED_IN
            },
        )
    }

    pub fn object(
        &mut self,
        session: CK_SESSION_HANDLE,
        handle: CK_OBJECT_HANDLE,
    ) -> Result<Arc<Object>> {
        let token = Token::in_slot(self.session(session)?.slot)?;
        let object = self.objects.get(&handle);
        object
            .filter(|object| object.key.token.key_type == token.key_type)
            .cloned()
            .ok_or(CKR_OBJECT_HANDLE_INVALID)
    }

    pub fn handles_of(&self, key: &KeyVersion, group: Group) -> Option<&[CK_OBJECT_HANDLE]> {
        self.handles.get(&(key.clone(), group)).map(Vec::as_slice)
    }

    /// Returns a key that has been fetched.
    pub fn key(&self, key: &KeyVersion) -> Option<Arc<Key>> {
        let handle = self.handles_of(key, Group::Keys)?.first()?;
        Some(self.objects.get(handle)?.key.clone())
    }

    /// Unless another thread was quicker.
    pub fn add_objects(&mut self, key: &Key, group: Group, objects: Vec<Object>) {
        if self.handles_of(&key.version(), group).is_none() {
            self.replace_objects(key, group, objects);
        }
    }

    /// Returns their handles. An object that was there before keeps its own.
    pub fn replace_objects(
        &mut self,
        key: &Key,
        group: Group,
        objects: Vec<Object>,
    ) -> Vec<CK_OBJECT_HANDLE> {
        let place = (key.version(), group);
        let old = self.handles.remove(&place).unwrap_or_default();
        let mut old: Vec<_> = old
            .iter()
            .filter_map(|handle| self.objects.remove_entry(handle))
            .collect();
        let mut handles = Vec::new();
        for object in objects {
            let id = object.attribute(CKA_UNIQUE_ID);
            let same = old
                .iter()
                .position(|(_, one)| one.attribute(CKA_UNIQUE_ID) == id);
            let handle = same.map_or_else(new_handle, |index| old.swap_remove(index).0);
            self.objects.insert(handle, Arc::new(object));
            handles.push(handle);
        }
        self.handles.insert(place, handles.clone());
        handles
    }

    /// Makes the objects of a key show its new ID.
    pub fn change_key(&mut self, key: &Arc<Key>) {
        let version = key.version();
        for object in self.objects.values_mut() {
            if object.key.version() == version {
                *object = Arc::new(object.of_changed_key(key));
            }
        }
    }

    /// Ends a key's chain before `first`, in this process only.
    pub fn hide_certificates_from(&mut self, key: &Key, first: CK_OBJECT_HANDLE) {
        if let Some(handles) = self.handles.get_mut(&(key.version(), Group::Certificates))
            && let Some(index) = handles.iter().position(|&handle| handle == first)
        {
            for handle in handles.drain(index..) {
                self.objects.remove(&handle);
            }
        }
    }

    /// Returns the DER of each real certificate that has a handle.
    pub fn certificates_seen(&self) -> Vec<Vec<u8>> {
        (self.objects.values())
            .filter(|object| {
                object.class == CKO_CERTIFICATE && object.source != Source::Placeholder
            })
            .filter_map(|object| object.attribute(CKA_VALUE).ok().map(Vec::from))
            .collect()
    }
}

impl Session {
    pub fn operation(&mut self, purpose: Purpose) -> &mut Option<Operation> {
        match purpose {
            Purpose::Sign => &mut self.signing,
            Purpose::Verify => &mut self.verifying,
        }
    }
}
