//! `picnic ca profile`

use picnic_client::Client;
use serde_json::json;

use crate::Context;
use crate::arguments::ProfileCommand;
use crate::failure::Failure;
use crate::files::Input;

/// Past the server's limit, which it names.
const MAX_FILE_BYTES: usize = 1 << 20;

pub async fn run(
    context: &Context,
    client: &Client,
    command: ProfileCommand,
) -> Result<(), Failure> {
    let (text, json) = match command {
        ProfileCommand::List { ca } => {
            let names: Vec<_> = client
                .list_certificate_profiles(&ca)
                .await?
                .into_iter()
                .map(|(name, _)| name)
                .collect();
            (names.join("\n"), json!({ "profiles": names }))
        }
        ProfileCommand::Show { ca, name } => {
            let wanted = name.trim().to_ascii_lowercase().replace('_', "-");
            let all = client.list_certificate_profiles(&ca).await?;
            let (name, definition) = all
                .into_iter()
                .find(|(name, _)| *name == wanted)
                .ok_or_else(|| {
                    Failure::bad_input(format!("the CA has no profile {name:?}; list its profiles"))
                        .because("PROFILE_NOT_FOUND")
                })?;
            (
                definition.trim_end().to_owned(),
                json!({ "name": name, "definition": definition }),
            )
        }
        ProfileCommand::Set { ca, name, file } => {
            let mut file = Input::open(&file)?;
            let not_text =
                Failure::bad_input(format!("{} is not UTF-8 text; save it as UTF-8", file.name));
            let definition =
                str::from_utf8(file.read_past(MAX_FILE_BYTES)?).map_err(|_| not_text)?;
            client
                .set_certificate_profile(&ca, &name, definition.trim_start_matches('\u{feff}'))
                .await?;
            (format!("Set the profile {name}."), json!({ "name": name }))
        }
        ProfileCommand::Delete { ca, name } => {
            client.delete_certificate_profile(&ca, &name).await?;
            (
                format!("Deleted the profile {name}."),
                json!({ "name": name }),
            )
        }
    };
    context.output.result(&text, &json)
}
