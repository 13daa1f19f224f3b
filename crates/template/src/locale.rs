//! The phrases in `.Locale`, under OpenShift's keys and in its six languages.

use super::value::Value;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Language(usize);

const LANGUAGES: [&str; 6] = ["en", "es", "fr", "ja", "ko", "zh"];

#[rustfmt::skip]
const PHRASES: [(&str, [&str; 6]); 14] = [
    ("LogInToYourAccount", ["Log in to your account", "Acceda a su cuenta", "Accédez à votre compte", "アカウントにログイン", "계정에 로그인", "登录您的账户"]),
    ("Username", ["Username", "Usuario", "Identifiant", "ユーザー名", "사용자 이름", "用户名"]),
    ("Password", ["Password", "Contraseña", "Mot de passe", "パスワード", "비밀번호", "密码"]),
    ("LogIn", ["Log in", "Acceder", "Connexion", "ログイン", "로그인", "登录"]),
    ("WelcomeTo", ["Welcome to", "Le damos la bienvenida a", "Bienvenue sur", "ようこそ", "환영합니다:", "欢迎来到"]),
    ("LogInWith", ["Log in with", "Acceder con", "Connexion avec", "ログイン方法", "로그인 방법", "登录方式"]),
    ("Error", ["Error", "Error", "Erreur", "エラー", "오류", "错误"]),
    ("LoginIsRequiredPleaseTryAgain", ["Enter your user name.", "Escriba su usuario.", "Saisissez votre identifiant.", "ユーザー名を入力してください。", "사용자 이름을 입력하세요.", "请输入用户名。"]),
    ("CouldNotCheckCSRFTokenPleaseTryAgain", ["The form has expired. Try again.", "El formulario ha caducado. Inténtelo de nuevo.", "Le formulaire a expiré. Réessayez.", "フォームの有効期限が切れました。もう一度お試しください。", "양식이 만료되었습니다. 다시 시도하세요.", "表单已过期，请重试。"]),
    ("InvalidLoginOrPasswordPleaseTryAgain", ["That user name and password do not match.", "El usuario o la contraseña son incorrectos.", "L’identifiant ou le mot de passe est incorrect.", "ユーザー名またはパスワードが正しくありません。", "사용자 이름 또는 비밀번호가 올바르지 않습니다.", "用户名或密码不正确。"]),
    ("CouldNotCreateUser", ["Your user could not be created.", "No se ha podido crear su usuario.", "Votre utilisateur n’a pas pu être créé.", "ユーザーを作成できません。", "사용자를 만들지 못했습니다.", "未能创建您的用户。"]),
    ("CouldNotFindUser", ["Your user could not be found.", "No se ha encontrado su usuario.", "Votre utilisateur est introuvable.", "ユーザーが見つかりません。", "사용자를 찾지 못했습니다.", "未找到您的用户。"]),
    ("AnAuthenticationErrorOccurred", ["You could not be logged in.", "No se ha podido iniciar la sesión.", "La connexion a échoué.", "ログインできませんでした。", "로그인하지 못했습니다.", "登录失败。"]),
    ("GrantErrorOccurred", ["Access could not be granted.", "No se ha podido conceder el acceso.", "L’accès n’a pas pu être accordé.", "アクセスを許可できませんでした。", "접근을 허용하지 못했습니다.", "未能授予访问权限。"]),
];

/// OpenShift's error codes, and their phrases.
pub(super) const CODES: [(&str, &str); 7] = [
    ("user_required", "LoginIsRequiredPleaseTryAgain"),
    ("token_expired", "CouldNotCheckCSRFTokenPleaseTryAgain"),
    ("access_denied", "InvalidLoginOrPasswordPleaseTryAgain"),
    ("mapping_claim_error", "CouldNotCreateUser"),
    ("mapping_lookup_error", "CouldNotFindUser"),
    ("authentication_error", "AnAuthenticationErrorOccurred"),
    ("grant_error", "GrantErrorOccurred"),
];

impl Language {
    /// The best one for an `Accept-Language` header, or English.
    pub fn preferred_by(header: &str) -> Self {
        let offers = header.split(',').filter_map(|offer| {
            let (tag, weight) = offer.split_once(';').unwrap_or((offer, "q=1"));
            let weight: f32 = weight.trim().strip_prefix("q=")?.parse().ok().filter(|&weight| weight > 0.0)?;
            let base = tag.trim().split('-').next()?;
            Some((weight, LANGUAGES.iter().position(|known| known.eq_ignore_ascii_case(base))?))
        });
        offers
            .rev()
            .max_by(|left, right| left.0.total_cmp(&right.0))
            .map(|(_, position)| Self(position))
            .unwrap_or_default()
    }

    fn phrases(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        PHRASES.iter().filter_map(move |(key, phrases)| Some((*key, *phrases.get(self.0)?)))
    }

    pub(super) fn to_value(self) -> Value {
        Value::Map(Arc::new(self.phrases().map(|(key, phrase)| (key, phrase.into())).collect()))
    }

    /// The server's own sentence says more, so it stays for English and for a code without a phrase.
    pub(super) fn explain<'a>(self, code: &str, english: &'a str) -> &'a str {
        let key = CODES.iter().find(|(known, _)| *known == code && self != Self::default()).map(|(_, key)| *key);
        self.phrases().find(|(known, _)| Some(*known) == key).map_or(english, |(_, phrase)| phrase)
    }
}
