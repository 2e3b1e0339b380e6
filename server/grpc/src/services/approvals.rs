//! `picnic.v1.ApprovalService`

use picnic_core::actions::{ListApprovalRules, SetApprovalRule, ViewApprovals, Vote};
use picnic_core::approvals::{
    self, ApprovalInfo, ApprovalState, ApproverInfo, RuleInfo, RuleSpec, Standing, Tally,
};
use picnic_core::{ApiError, Call, PageRequest};
use picnic_proto::v1;

use crate::convert::{read_duration, seconds, timestamp};
use crate::service::{reserve_entries, service};

/// The handlers of `ApprovalService`.
pub struct ApprovalsApi;

service! {
    impl approval_service_server::ApprovalService for ApprovalsApi {
        fn set_approval_rule(SetApprovalRuleRequest) -> v1::SetApprovalRuleResponse
            where SetApprovalRule;
        fn list_approval_rules(ListApprovalRulesRequest) -> v1::ListApprovalRulesResponse
            where ListApprovalRules;
        fn list_approvals(ListApprovalsRequest) -> v1::ListApprovalsResponse where ViewApprovals;
        fn get_approval(GetApprovalRequest) -> v1::GetApprovalResponse where ViewApprovals;
        fn approve(ApproveRequest) -> v1::ApproveResponse where Vote;
        fn reject(RejectRequest) -> v1::RejectResponse where Vote;
    }
}

impl ApprovalsApi {
    async fn set_approval_rule(
        &self,
        call: Call,
        request: v1::SetApprovalRuleRequest,
    ) -> Result<v1::SetApprovalRuleResponse, ApiError> {
        reserve_entries(&call, request.operations.len() + request.new_keys.len())?;
        let proof = call.authorize(&request.name)?;
        let operations = request.operations.iter().map(|name| name.parse());
        let spec = RuleSpec {
            count: request.approvals,
            operations: operations.collect::<Result<_, _>>()?,
            life: request.expires_after.map(read_duration),
            new_keys: request.new_keys.into_iter().collect(),
        };
        Ok(v1::SetApprovalRuleResponse {
            rule: Some(rule_message(approvals::set_rule(&proof, spec).await?)),
        })
    }

    async fn list_approval_rules(
        &self,
        call: Call,
        request: v1::ListApprovalRulesRequest,
    ) -> Result<v1::ListApprovalRulesResponse, ApiError> {
        let wanted = PageRequest {
            size: request.page_size,
            token: request.page_token,
        };
        let page = approvals::list_rules(&call.authorize_server()?, wanted).await?;
        Ok(v1::ListApprovalRulesResponse {
            rules: page.items.into_iter().map(rule_message).collect(),
            next_page_token: page.next_token,
        })
    }

    async fn list_approvals(
        &self,
        call: Call,
        request: v1::ListApprovalsRequest,
    ) -> Result<v1::ListApprovalsResponse, ApiError> {
        let wanted = PageRequest {
            size: request.page_size,
            token: request.page_token,
        };
        let page = approvals::list(&call.authorize_server()?, request.all, &wanted).await?;
        Ok(v1::ListApprovalsResponse {
            approvals: page.items.into_iter().map(approval_message).collect(),
            next_page_token: page.next_token,
        })
    }

    async fn get_approval(
        &self,
        call: Call,
        request: v1::GetApprovalRequest,
    ) -> Result<v1::GetApprovalResponse, ApiError> {
        let info = approvals::get(&call.authorize_server()?, &request.id).await?;
        Ok(v1::GetApprovalResponse {
            approval: Some(approval_message(info)),
        })
    }

    async fn approve(
        &self,
        call: Call,
        request: v1::ApproveRequest,
    ) -> Result<v1::ApproveResponse, ApiError> {
        let info = approvals::approve(&call.authorize_server()?, request.id).await?;
        Ok(v1::ApproveResponse {
            approval: Some(approval_message(info)),
        })
    }

    async fn reject(
        &self,
        call: Call,
        request: v1::RejectRequest,
    ) -> Result<v1::RejectResponse, ApiError> {
        let info = approvals::reject(&call.authorize_server()?, request.id).await?;
        Ok(v1::RejectResponse {
            approval: Some(approval_message(info)),
        })
    }
}

fn rule_message(rule: RuleInfo) -> v1::ApprovalRule {
    v1::ApprovalRule {
        name: rule.name,
        approvals: rule.count,
        has_callers_key: rule.has_callers_key,
        operations: (rule.operations.iter().map(|one| one.name().to_owned())).collect(),
        expires_after: Some(seconds(rule.life_seconds)),
        approvers: rule.approvers.into_iter().map(approver_message).collect(),
    }
}

fn approver_message(approver: ApproverInfo) -> v1::Approver {
    let (standing, since) = match approver.standing {
        Standing::OwnKey(since) => ("own-key", Some(since)),
        Standing::WrittenKey => ("written-key", None),
        Standing::NotInRule => ("not-in-rule", None),
        Standing::LostRole => ("lost-role", None),
    };
    v1::Approver {
        name: approver.name,
        standing: standing.to_owned(),
        key_sha256: approver.keys,
        own_key_time: since.map(timestamp),
    }
}

fn approval_message(info: ApprovalInfo) -> v1::Approval {
    let state = match info.state {
        ApprovalState::Waiting => v1::ApprovalState::Waiting,
        ApprovalState::Approved => v1::ApprovalState::Approved,
        ApprovalState::Rejected => v1::ApprovalState::Rejected,
    };
    let detail = |(label, value)| v1::ApprovalDetail { label, value };
    let tally = |tally: Tally| v1::ApprovalTally {
        rule: tally.rule,
        required: tally.required,
        approvers: tally.approvers,
    };
    v1::Approval {
        id: info.id,
        state: state.into(),
        requester: info.requester,
        claims: info.claims.into_iter().collect(),
        name: info.name,
        action: info.action,
        details: info.details.into_iter().map(detail).collect(),
        create_time: Some(timestamp(info.created)),
        expire_time: Some(timestamp(info.expires)),
        tallies: info.tallies.into_iter().map(tally).collect(),
        rejected_by: info.rejected_by.unwrap_or_default(),
    }
}
