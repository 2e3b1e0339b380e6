//! `picnic approval`

mod requests;
mod rules;

use picnic_client::NewApprovalRule;

use crate::Context;
use crate::arguments::ApprovalCommand;
use crate::failure::Failure;

pub async fn run(context: &Context, command: ApprovalCommand) -> Result<(), Failure> {
    let client = context.client()?;
    match command {
        ApprovalCommand::Require {
            name,
            approvals,
            operations,
            expires_after,
            new_key,
        } => {
            let mut rule = NewApprovalRule::new(&name, approvals);
            rule = operations.iter().fold(rule, NewApprovalRule::operation);
            rule = new_key.iter().fold(rule, NewApprovalRule::new_key);
            rule = (expires_after.into_iter()).fold(rule, NewApprovalRule::expires_after);
            rules::show_changed(context, &client.set_approval_rule(rule).await?)
        }
        ApprovalCommand::Remove { name } => {
            let lifted = client.set_approval_rule(NewApprovalRule::new(&name, 0));
            rules::show_changed(context, &lifted.await?)
        }
        ApprovalCommand::Rules => rules::show_all(context, &client.list_approval_rules().await?),
        ApprovalCommand::List { all } => {
            requests::show_all(context, &client.list_approvals(all).await?)
        }
        ApprovalCommand::Show { id } => requests::show(context, &client.get_approval(&id).await?),
        ApprovalCommand::Approve { id, file } => {
            if let Some(path) = file {
                requests::check_file(&client.get_approval(&id).await?, &path).await?;
            }
            requests::show(context, &client.approve(&id).await?)
        }
        ApprovalCommand::Reject { id } => requests::show(context, &client.reject(&id).await?),
    }
}
