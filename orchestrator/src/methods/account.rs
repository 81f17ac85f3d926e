//! Logging in and out.

use rookery_config::{Config, LoginMethod, OPENAI};
use rookery_domain::ErrorKind;
use rookery_protocol::{
    AccountReadParams, AccountReadResponse, Credential, Empty, LoginCancelParams, LoginCancelResponse,
    LoginCancelStatus, LoginStartParams, LoginStartResponse, LogoutParams, Notification, WarningNotification, rpc,
};
use rookery_providers::{DeviceCode, SignIn, revoke};
use uuid::Uuid;

use super::{Call, Handled, choice};
use crate::account::{self, announce_account, announce_completion, announce_to_all, edit_files};

pub(super) async fn read(call: Call, params: AccountReadParams) -> Handled {
    let _lane = call.session.logins.lane.lock().await;
    let config = call.session.config(None)?;
    let is_named = params.model_provider.is_some();
    let provider = choice::provider(&call.session, &config, params.model_provider.as_deref(), None).await?;
    let requires_openai_auth = config.takes_openai_auth(&provider).map_err(rpc::Error::invalid)?;
    let mut response = AccountReadResponse { requires_openai_auth, ..<_>::default() };

    if let Ok(endpoint) = config.endpoint(&provider)
        && let Err(failure) = match params.refresh_token {
            Some(true) => call.agents().providers().renew_login(&endpoint).await,
            _ => call.agents().providers().check_login(&endpoint).await,
        }
    {
        response.problem = Some(failure.to_string());
        if failure.error.kind == ErrorKind::Unauthorized {
            return call.answer(&response);
        }
    }
    match call.session.config(None)?.account(&provider) {
        // Clients take any account for one of OpenAI's.
        Ok(Some(in_use)) if requires_openai_auth || is_named => {
            (response.account, response.source) = (Some(in_use.account), Some(in_use.source));
        }
        Ok(_) => {}
        Err(problem) => response.problem = Some(problem.to_string()),
    }
    call.answer(&response)
}

pub(super) async fn start_login(call: Call, params: LoginStartParams) -> Handled {
    let (session, _lane) = (&call.session, call.session.logins.lane.lock().await);
    let config = session.config(None)?;
    match params {
        LoginStartParams::ApiKey { api_key, model_provider } => {
            save_key(&call, &config, model_provider.unwrap_or_else(|| OPENAI.to_owned()), api_key).await
        }
        LoginStartParams::Chatgpt => sign_in(&call, &config, false).await,
        LoginStartParams::ChatgptDeviceCode => sign_in(&call, &config, true).await,
        LoginStartParams::ChatgptAuthTokens(tokens) => {
            session.logins.pending.cancel(None).await;
            account::supply(session, tokens).map_err(rpc::Error::invalid)?;
            call.answer(&LoginStartResponse::ChatgptAuthTokens)?;
            announce_completion(session, None, None);
            announce_account(session);
            Ok(())
        }
    }
}

async fn save_key(call: &Call, config: &Config, provider: String, key: Credential) -> Handled {
    let (session, settings, is_openai) = (&call.session, config.login_settings(), provider == OPENAI);
    let origin = config.origin_of(&provider).map_err(rpc::Error::invalid)?;
    let allowed = if is_openai { settings.check_method(LoginMethod::ApiKey) } else { Ok(()) };
    let key = allowed.and(settings.check_store()).and(account::secret("API key", key)).map_err(rpc::Error::invalid)?;
    if is_openai {
        session.logins.pending.cancel(None).await;
    }
    edit_files(&session.host, move |files| files.save_key(&provider, &key, origin.as_deref())).await?;
    call.answer(&LoginStartResponse::ApiKey)?;
    announce_completion(session, None, None);
    if is_openai {
        session.source().supply(None);
        announce_to_all(&session.host);
    }
    Ok(())
}

async fn sign_in(call: &Call, config: &Config, is_on_device: bool) -> Handled {
    let (settings, network, pending) = (config.login_settings(), config.network(), &call.session.logins.pending);
    settings.check_method(LoginMethod::Chatgpt).and(settings.check_store()).map_err(rpc::Error::invalid)?;
    pending.cancel(None).await;
    let id = Uuid::now_v7().to_string();
    let started = if is_on_device {
        SignIn::on_device(&settings.issuer, &network).await.map(|(sign_in, DeviceCode { url, code })| {
            let login_id = id.clone();
            (sign_in, LoginStartResponse::ChatgptDeviceCode { login_id, verification_url: url, user_code: code })
        })
    } else {
        let started = SignIn::in_browser(&settings.issuer, &network, settings.callback_port).await;
        started.map(|(sign_in, auth_url)| (sign_in, LoginStartResponse::Chatgpt { login_id: id.clone(), auth_url }))
    };
    let (sign_in, response) = started.map_err(rpc::Error::invalid)?;
    pending.begin(call.session.clone(), id, sign_in);
    call.answer(&response)
}

pub(super) async fn cancel_login(call: Call, params: LoginCancelParams) -> Handled {
    let _lane = call.session.logins.lane.lock().await;
    let was_pending = call.session.logins.pending.cancel(Some(&params.login_id)).await;
    let status = if was_pending { LoginCancelStatus::Canceled } else { LoginCancelStatus::NotFound };
    call.answer(&LoginCancelResponse { status })
}

pub(super) async fn logout(call: Call, params: LogoutParams) -> Handled {
    let (session, _lane) = (&call.session, call.session.logins.lane.lock().await);
    let provider = params.model_provider.unwrap_or_else(|| OPENAI.to_owned());
    if provider != OPENAI {
        // Even that of a provider that is no longer configured.
        edit_files(&session.host, move |files| files.forget(&provider)).await?;
        return call.answer(&Empty {});
    }
    session.logins.pending.cancel(None).await;
    // An app that ends the login that it brought must not end the user's own.
    if session.source().supply(None).is_some() {
        call.answer(&Empty {})?;
        announce_account(session);
        return Ok(());
    }
    let config = session.config(None)?;
    config.login_settings().check_store().map_err(rpc::Error::invalid)?;
    if let Some(tokens) = edit_files(&session.host, |files| files.forget(OPENAI)).await?
        && let Err(failure) = revoke(&tokens, &config.login_settings().issuer, &config.network()).await
    {
        let message = format!("The login is removed here, but a copy of it may still work: {failure}");
        call.peer.notify(&Notification::Warning(WarningNotification { thread_id: None, message }));
    }
    call.answer(&Empty {})?;
    announce_to_all(&session.host);
    Ok(())
}
