//! The public Rust interface that a release offered is still there.

use std::collections::BTreeSet;

use picnic_tests::{assert_still_offered, root};
use quote::{ToTokens, quote};
use syn::{Attribute, FnArg, ImplItem, Item, Signature, TraitItem, Type, UseTree, Visibility};

use crate::modules::parse_all;

/// The crates that programs may rely on.
const STABLE_CRATES: [&str; 4] = [
    "clients/rust",
    "engine/algorithms",
    "engine/lowmc",
    "engine/scheme",
];

#[test]
fn the_stable_crates_keep_their_public_items() {
    let mut offered = BTreeSet::new();
    for folder in STABLE_CRATES {
        let files = parse_all(&root().join(folder).join("src"));
        let (_, library) = files
            .iter()
            .find(|(path, _)| path.ends_with("src/lib.rs"))
            .unwrap();
        let exported: BTreeSet<_> = library.items.iter().flat_map(exported_names).collect();
        offered.extend(exported.iter().map(|name| format!("{folder} {name}")));
        for (name, parts) in files
            .iter()
            .flat_map(|(_, file)| &file.items)
            .filter_map(describe)
        {
            if exported.contains(&name) {
                offered.extend(parts.iter().map(|part| format!("{folder} {name}: {part}")));
            }
        }
    }
    assert_still_offered("rust", &offered);
}

fn exported_names(item: &Item) -> Vec<String> {
    fn leaves(tree: &UseTree) -> Vec<String> {
        match tree {
            UseTree::Path(path) => leaves(&path.tree),
            UseTree::Name(name) => vec![name.ident.to_string()],
            UseTree::Rename(renamed) => vec![renamed.rename.to_string()],
            UseTree::Group(group) => group.items.iter().flat_map(leaves).collect(),
            UseTree::Glob(_) => panic!("name each export"),
        }
    }
    match item {
        Item::Use(export) if is_public(&export.vis, &export.attrs) => leaves(&export.tree),
        Item::Impl(_) => Vec::new(),
        defined => describe(defined)
            .map(|(name, _)| name)
            .into_iter()
            .collect(),
    }
}

/// The name that an item defines or implements, and what a program can use of it.
fn describe(item: &Item) -> Option<(String, Vec<String>)> {
    let (name, parts) = match item {
        Item::Struct(item) if is_public(&item.vis, &item.attrs) => {
            let fields = item
                .fields
                .iter()
                .filter(|field| is_public(&field.vis, &field.attrs));
            let fields: Vec<_> = fields
                .map(|field| format!("{}: {}", text(&field.ident), text(&field.ty)))
                .collect();
            let is_closed = fields.len() == item.fields.len();
            (&item.ident, type_parts(&item.attrs, fields, is_closed))
        }
        Item::Enum(item) if is_public(&item.vis, &item.attrs) => {
            let variants = item.variants.iter().map(|variant| {
                let fields = variant
                    .fields
                    .iter()
                    .map(|field| format!(" ({} {})", text(&field.ident), text(&field.ty)));
                variant.ident.to_string() + &fields.collect::<String>()
            });
            (
                &item.ident,
                type_parts(&item.attrs, variants.collect(), true),
            )
        }
        Item::Trait(item) if is_public(&item.vis, &item.attrs) => {
            let methods = item.items.iter().filter_map(|member| match member {
                TraitItem::Fn(method) => Some(signature(&method.sig)),
                _ => None,
            });
            (&item.ident, vec![methods.collect::<Vec<_>>().join("; ")])
        }
        Item::Const(item) if is_public(&item.vis, &item.attrs) => {
            (&item.ident, vec![text(&item.ty)])
        }
        Item::Type(item) if is_public(&item.vis, &item.attrs) => {
            (&item.ident, vec![text(&item.ty)])
        }
        Item::Fn(item) if is_public(&item.vis, &item.attrs) => {
            (&item.sig.ident, vec![signature(&item.sig)])
        }
        Item::Impl(item) => {
            let Type::Path(own) = &*item.self_ty else {
                return None;
            };
            let members = item.items.iter().filter_map(|member| match member {
                ImplItem::Fn(method) if is_public(&method.vis, &method.attrs) => {
                    Some(signature(&method.sig))
                }
                ImplItem::Const(constant) if is_public(&constant.vis, &constant.attrs) => {
                    Some(format!("const {}: {}", constant.ident, text(&constant.ty)))
                }
                _ => None,
            });
            let implemented = item
                .trait_
                .iter()
                .map(|(_, path, _)| format!("impl {}", text(path.segments.last().unwrap())));
            (
                &own.path.segments.last()?.ident,
                members.chain(implemented).collect(),
            )
        }
        _ => return None,
    };
    Some((name.to_string(), parts))
}

/// A type that programs can match or build whole may gain no member either.
fn type_parts(attributes: &[Attribute], mut members: Vec<String>, is_closed: bool) -> Vec<String> {
    if is_closed
        && !attributes
            .iter()
            .any(|attribute| attribute.path().is_ident("non_exhaustive"))
    {
        members.push(format!("exactly {} members", members.len()));
    }
    for derive in attributes
        .iter()
        .filter(|attribute| attribute.path().is_ident("derive"))
    {
        let note = |derived: syn::meta::ParseNestedMeta| {
            members.push(format!(
                "impl {}",
                text(derived.path.segments.last().unwrap())
            ));
            Ok(())
        };
        derive.parse_nested_meta(note).unwrap();
    }
    members
}

/// Without the names of parameters, which no caller depends on.
fn signature(
    Signature {
        asyncness,
        ident,
        generics,
        inputs,
        output,
        ..
    }: &Signature,
) -> String {
    let types = inputs.iter().map(|input| match input {
        FnArg::Receiver(receiver) => &receiver.ty,
        FnArg::Typed(parameter) => &parameter.ty,
    });
    let bounds = generics
        .where_clause
        .iter()
        .flat_map(|clause| &clause.predicates);
    text(&quote!(#asyncness fn #ident #generics (#(#types),*) #output #(where #bounds)*))
}

fn is_public(visibility: &Visibility, attributes: &[Attribute]) -> bool {
    let is_hidden = attributes
        .iter()
        .any(|attribute| text(&attribute.meta) == "doc (hidden)");
    matches!(visibility, Visibility::Public(_)) && !is_hidden
}

fn text(tokens: &impl ToTokens) -> String {
    tokens.to_token_stream().to_string()
}
