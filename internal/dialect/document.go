package dialect

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"
)

// maxDepth is deeper than any row looks. What lies below it is not kept.
const maxDepth = 8

// A document is a reply whose body, JSON or XML, has been parsed.
type document struct {
	Reply
	roots []node // several if the body is an array; none if it is not whole and valid
}

// A node is an XML element or a JSON member. As in XML, an array is several nodes
// of one name. A JSON null is no node.
type node struct {
	name, text string
	children   []node
}

// find returns the nodes at paths, from the top or under "error".
func (d document) find(paths string) (found []node) {
	for _, root := range d.roots {
		for _, top := range append(root.find("error"), root) {
			found = append(found, top.find(paths)...)
		}
	}
	return found
}

// find returns the nodes at any of paths, which are set apart by spaces. A path is
// names joined by dots, in any letter case.
func (n node) find(paths string) (found []node) {
	for path := range strings.FieldsSeq(paths) {
		found = n.appendAt(found, path)
	}
	return found
}

func (n node) appendAt(found []node, path string) []node {
	if path == "" {
		return append(found, n)
	}
	name, rest, _ := strings.Cut(path, ".")
	for _, child := range n.children {
		if strings.EqualFold(child.name, name) {
			found = child.appendAt(found, rest)
		}
	}
	return found
}

func (n node) has(paths string, match func(string) bool) bool {
	return slices.ContainsFunc(n.find(paths), func(n node) bool { return match(n.text) })
}

func parse(r Reply) document {
	d := document{Reply: r}
	body := bytes.TrimSpace(bytes.TrimPrefix(r.Body, []byte("\uFEFF")))
	switch {
	case len(body) == 0:
	case body[0] == '<':
		d.roots = parseXML(body)
	case json.Valid(body):
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.UseNumber()
		d.roots = appendJSON(nil, decoder, "", 0)
	}
	return d
}

// appendJSON appends the next value of valid JSON, so the decoder has no errors to give.
func appendJSON(nodes []node, d *json.Decoder, name string, depth int) []node {
	n := node{name: name}
	if depth > maxDepth {
		_ = d.Decode(new(json.RawMessage))
		return append(nodes, n)
	}
	switch token, _ := d.Token(); token {
	case nil:
		return nodes
	case json.Delim('['):
		for d.More() {
			nodes = appendJSON(nodes, d, name, depth+1)
		}
		_, _ = d.Token()
		return nodes
	case json.Delim('{'):
		for d.More() {
			key, _ := d.Token()
			n.children = appendJSON(n.children, d, fmt.Sprint(key), depth+1)
		}
		_, _ = d.Token()
	default:
		n.text = fmt.Sprint(token)
	}
	return append(nodes, n)
}

// parseXML returns the first element, if it is whole.
func parseXML(body []byte) []node {
	d := xml.NewDecoder(bytes.NewReader(body))
	for {
		token, err := d.Token()
		if err != nil {
			return nil
		}
		if _, ok := token.(xml.StartElement); ok {
			if root, err := readElement(d, "", 0); err == nil {
				return []node{root}
			}
			return nil
		}
	}
}

// readElement reads up to the end of an element that has just started.
func readElement(d *xml.Decoder, name string, depth int) (node, error) {
	n := node{name: name}
	if depth > maxDepth {
		return n, d.Skip()
	}
	for text := []byte(nil); ; {
		token, err := d.Token()
		if err != nil {
			return n, err
		}
		switch token := token.(type) {
		case xml.StartElement:
			child, err := readElement(d, token.Name.Local, depth+1)
			if err != nil {
				return n, err
			}
			n.children = append(n.children, child)
		case xml.CharData:
			text = append(text, token...)
		case xml.EndElement:
			n.text = string(bytes.TrimSpace(text))
			return n, nil
		}
	}
}
