//! The few elements of an MSBuild file that lead to other projects.

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::discovery::readers::manifest::{Malformed, Manifest};

pub enum Element {
    /// The name is in lower case.
    Property {
        name: String,
        value: String,
        is_conditional: bool,
    },
    Import {
        project: String,
        line: usize,
    },
    ProjectReference {
        include: String,
        line: usize,
    },
    Item(Item),
}

/// An element of an `ItemGroup`, from which references may be made.
pub struct Item {
    /// In lower case, like the attributes' names.
    pub kind: String,
    attributes: Vec<(String, String)>,
}

impl Item {
    pub fn get(&self, name: &str) -> Option<&str> {
        value_of(&self.attributes, name)
    }
}

/// In the order of the file.
pub fn parse(manifest: &Manifest<'_>) -> Result<Vec<Element>, Malformed> {
    let mut reader = Reader::from_str(&manifest.text);
    reader.config_mut().expand_empty_elements = true;
    let mut elements = Vec::new();
    // Each open element's name in lower case, and whether it or one around it has a condition.
    let mut open: Vec<(String, bool)> = Vec::new();
    let mut text = String::new();
    loop {
        let line = manifest.line_at(reader.buffer_position() as usize);
        let malformed =
            |cause: String| Malformed { line, reason: format!("not valid XML: {cause}") };
        match reader.read_event().map_err(|error| malformed(error.to_string()))? {
            Event::Start(start) => {
                let name = start.local_name().into_inner().to_ascii_lowercase();
                let attributes =
                    attributes(&start).map_err(|error| malformed(error.to_string()))?;
                let value = |key| value_of(&attributes, key).map(str::to_owned);
                let is_inside_condition = open.last().is_some_and(|&(_, has_one)| has_one);
                let is_conditional =
                    is_inside_condition || name == "otherwise" || value("condition").is_some();
                let is_item = open.last().is_some_and(|(parent, _)| parent == "itemgroup");
                elements.extend(match &*name {
                    "import" => value("project").map(|project| Element::Import { project, line }),
                    "projectreference" => {
                        value("include").map(|include| Element::ProjectReference { include, line })
                    }
                    _ => is_item.then(|| Element::Item(Item { kind: name.clone(), attributes })),
                });
                open.push((name, is_conditional));
                text.clear();
            }
            Event::Text(content) => text.push_str(&content.xml10_content()),
            Event::End(_) => {
                if let Some((name, is_conditional)) = open.pop()
                    && open.last().is_some_and(|(parent, _)| parent == "propertygroup")
                {
                    let value = text.trim().to_owned();
                    elements.push(Element::Property { name, value, is_conditional });
                }
            }
            Event::Eof if open.is_empty() => return Ok(elements),
            Event::Eof => return Err(malformed("it ends inside an element".to_owned())),
            _ => {}
        }
    }
}

fn attributes(element: &BytesStart<'_>) -> quick_xml::Result<Vec<(String, String)>> {
    let mut attributes = Vec::new();
    for attribute in element.attributes() {
        let attribute = attribute?;
        let value = attribute.normalized_value(XmlVersion::Implicit1_0)?;
        attributes.push((attribute.key.0.to_ascii_lowercase(), value.into_owned()));
    }
    Ok(attributes)
}

fn value_of<'a>(attributes: &'a [(String, String)], name: &str) -> Option<&'a str> {
    attributes.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
}
