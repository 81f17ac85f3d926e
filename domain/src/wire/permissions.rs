//! Permissions, there and back.

use rookery_protocol::{
    FileSystemAccess, FileSystemEntry, FileSystemPath, FileSystemPermissions, NetworkPermissions, PermissionScope,
    PermissionSet, PermissionsApprovalResponse,
};

use crate::{Permissions, Permit, Term, policy::Answer};

impl From<&Permissions> for PermissionSet {
    fn from(Permissions { folders, network }: &Permissions) -> Self {
        let entry = |path| FileSystemEntry { path: FileSystemPath::Path { path }, access: FileSystemAccess::Write };
        Self {
            network: network.then_some(NetworkPermissions { enabled: Some(true) }),
            file_system: (!folders.is_empty()).then(|| FileSystemPermissions {
                read: None,
                write: Some(folders.clone()),
                entries: Some(folders.iter().cloned().map(entry).collect()),
            }),
        }
    }
}

/// A yes to those of the `wanted` permissions that the response has.
pub(super) fn answer(wanted: &Permissions, response: PermissionsApprovalResponse) -> Answer {
    let PermissionSet { network, file_system } = response.permissions;
    let FileSystemPermissions { write, entries, .. } = file_system.unwrap_or_default();
    let mut folders = write.unwrap_or_default();
    for FileSystemEntry { path, access } in entries.unwrap_or_default() {
        match (access, path) {
            (FileSystemAccess::Write, FileSystemPath::Path { path }) => folders.push(path),
            (FileSystemAccess::Write, _) => {}
            (FileSystemAccess::Read, FileSystemPath::Path { path })
                if !wanted.folders.iter().any(|folder| path.starts_with(folder)) => {}
            // A yes with an exception that the sandbox would not keep to.
            (FileSystemAccess::Read | FileSystemAccess::Deny, _) => return Answer::No,
        }
    }
    folders.retain(|folder| folder.is_absolute());
    let network = network.and_then(|network| network.enabled).unwrap_or_default();
    let permissions = wanted.within(&Permissions { folders, network });
    let term = match (response.strict_auto_review, response.scope) {
        (Some(true), _) => Term::WatchedTurn,
        (_, Some(PermissionScope::Session)) => Term::Thread,
        _ => Term::Turn,
    };
    if permissions.is_empty() { Answer::No } else { Answer::Permit(Permit { permissions, term }) }
}
