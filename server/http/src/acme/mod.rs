//! `/acme/CA/…`: ACME's addresses, headers and JSON (RFC 8555). The rules are in the core.

mod body;
mod objects;
mod resource;
mod responses;

use std::net::IpAddr;

use axum::extract::Request;
use axum::http::header::{ALLOW, CACHE_CONTROL, CONTENT_TYPE, LINK, LOCATION, RETRY_AFTER};
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use picnic_core::acme::{self, Acme, Problem, ProblemType, Visit};

use resource::{Resource, Urls};
use responses::{WithHeader, json, link, problem};

/// Answers any request on the HTTPS listener.
pub async fn answer(acme: &Acme, client: IpAddr, request: Request) -> Response {
    let (urls, resource) = match Resource::of(&request) {
        Ok(found) => found,
        Err(error) => return problem(&error, None),
    };
    let wants_nonce = request.method() == Method::POST || resource == Resource::NewNonce;
    let response = match acme.visit(&urls.ca, client, resource.action()).await {
        Ok(mut visit) => {
            let result = serve(acme, &mut visit, &urls, &resource, request).await;
            result.unwrap_or_else(|error| {
                acme.record_refusal(&visit, &error);
                problem(&error, Some(&urls))
            })
        }
        Err(error) => problem(&error, Some(&urls)),
    };
    let mut response = response
        .with(LINK, link(&urls.of(&Resource::Directory), "index"))
        .with(CACHE_CONTROL, "no-store");
    if response.status() == StatusCode::METHOD_NOT_ALLOWED {
        response = response.with(ALLOW, resource.methods());
    }
    // A sealed server has no nonce, and has said so above.
    match wants_nonce.then(|| acme.nonce()) {
        Some(Ok(nonce)) => response.with("replay-nonce", nonce),
        _ => response,
    }
}

/// Once the request is authenticated, `visit` becomes that of its account.
async fn serve(
    acme: &Acme,
    visit: &mut Visit,
    urls: &Urls,
    resource: &Resource,
    request: Request,
) -> Result<Response, Problem> {
    let method = request.method().clone();
    if !resource
        .methods()
        .split(", ")
        .any(|allowed| method == allowed)
    {
        let detail = format!("this address takes only {}", resource.methods());
        return Err(ProblemType::Malformed.because(detail).with_status(405));
    } else if method != Method::POST {
        return get(acme, visit, urls, resource, &method).await;
    }
    let url = urls.requested.clone();
    let body = body::read(request, resource.max_body_bytes(), visit).await?;
    let request = acme.authenticate(visit, url, &body).await?;
    *visit = request.visit.clone();
    post(acme, &request, urls, resource).await
}

async fn get(
    acme: &Acme,
    visit: &Visit,
    urls: &Urls,
    resource: &Resource,
    method: &Method,
) -> Result<Response, Problem> {
    Ok(match resource {
        Resource::Directory => json(objects::directory(urls, visit.needs_external_key()?)),
        Resource::RenewalInfo(id) => {
            let window = acme.renewal_window(visit, id).await?;
            json(objects::renewal_info(&window))
                .with(RETRY_AFTER, window.ask_again_in.as_secs().to_string())
        }
        // Section 7.2 gives the two methods different statuses.
        _ if method == Method::HEAD => StatusCode::OK.into_response(),
        _ => StatusCode::NO_CONTENT.into_response(),
    })
}

async fn post(
    acme: &Acme,
    request: &acme::Request,
    urls: &Urls,
    resource: &Resource,
) -> Result<Response, Problem> {
    let account = |info: acme::AccountInfo| {
        json(objects::account(urls, &info)).with(LOCATION, urls.of(&Resource::Account(info.id)))
    };
    let order = |info: acme::OrderInfo| {
        let location = urls.of(&Resource::Order(objects::order_id(&info)));
        json(objects::order(urls, &info)).with(LOCATION, location)
    };
    let created = |response: Response| (StatusCode::CREATED, response).into_response();
    Ok(match resource {
        Resource::Directory | Resource::NewNonce | Resource::RenewalInfo(_) => {
            get(acme, &request.visit, urls, resource, &Method::GET).await?
        }
        Resource::NewAccount => match acme.new_account(request).await? {
            (info, true) => created(account(info)),
            (info, false) => account(info),
        },
        Resource::Account(id) => account(acme.update_account(request, id).await?),
        Resource::KeyChange => account(acme.change_key(request).await?),
        Resource::Orders { account, after } => {
            let (ids, next) = acme.orders(request, account, after.as_deref()).await?;
            let page = json(objects::orders(urls, account, ids));
            match next {
                None => page,
                after => {
                    let account = account.clone();
                    page.with(
                        LINK,
                        link(&urls.of(&Resource::Orders { account, after }), "next"),
                    )
                }
            }
        }
        Resource::NewOrder => created(order(acme.new_order(request).await?)),
        Resource::Order(id) => order(acme.order(request, &id.account, &id.order).await?),
        Resource::Finalize(id) => order(acme.finalize(request, &id.account, &id.order).await?),
        Resource::Authorization(id, index) => {
            let info = acme
                .authorization(request, (&id.account, &id.order, *index))
                .await?;
            json(objects::authorization(urls, id, *index, &info))
        }
        Resource::Challenge(id, index, kind) => {
            let info = acme
                .challenge(request, (&id.account, &id.order, *index), *kind)
                .await?;
            let parent = urls.of(&Resource::Authorization(id.clone(), *index));
            json(objects::challenge(urls, id, *index, &info, *kind)).with(LINK, link(&parent, "up"))
        }
        Resource::Certificate(serial) => {
            let chain = acme.certificate_chain(request, serial).await?;
            ([(CONTENT_TYPE, "application/pem-certificate-chain")], chain).into_response()
        }
        Resource::RevokeCertificate => acme.revoke(request).await?.into_response(),
    })
}
