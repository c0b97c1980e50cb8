package dialect

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"
	"time"
)

// maxDepth is deeper than any row looks. JSON that lies below it is not kept.
const maxDepth = 8

// A document is a reply whose body, JSON or XML, has been parsed.
type document struct {
	Reply
	roots []node        // several if the body is an array; none if it is not whole and valid
	wait  time.Duration // the longest that the rows so far have read
}

// A node is an XML element, a JSON member or a Protocol Buffers field. As in XML, an array
// is several nodes of one name. A JSON null is no node.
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
		name, rest, nested := strings.Cut(path, ".")
		for _, child := range n.children {
			switch {
			case !strings.EqualFold(child.name, name):
			case nested:
				found = append(found, child.find(rest)...)
			default:
				found = append(found, child)
			}
		}
	}
	return found
}

func (n node) has(paths string, match func(string) bool) bool {
	return slices.ContainsFunc(n.find(paths), func(n node) bool { return match(n.text) })
}

// get returns the text of the last node at path; "" if there is none.
func (n node) get(path string) (text string) {
	for _, found := range n.find(path) {
		text = found.text
	}
	return text
}

func parse(body []byte) []node {
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF")))
	switch {
	case len(body) == 0:
	case body[0] == '<':
		return parseXML(body)
	case json.Valid(body):
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.UseNumber()
		return appendJSON(nil, decoder, "", 0)
	}
	return nil
}

// appendJSON appends the next value of valid JSON, so the decoder has no errors to give.
func appendJSON(nodes []node, d *json.Decoder, name string, depth int) []node {
	n := node{name: name}
	if depth > maxDepth {
		_ = d.Decode(new(json.RawMessage))
		return append(nodes, n)
	}
	token, _ := d.Token()
	switch token {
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
	open := make([]node, 1) // the document, and then the elements that have yet to end
	for open[0].children == nil {
		token, err := d.Token()
		if err != nil {
			return nil
		}
		last := len(open) - 1
		switch token := token.(type) {
		case xml.StartElement:
			open = append(open, node{name: token.Name.Local})
		case xml.CharData:
			open[last].text = cmp.Or(open[last].text, string(bytes.TrimSpace(token)))
		case xml.EndElement:
			open[last-1].children = append(open[last-1].children, open[last])
			open = open[:last]
		}
	}
	return open[0].children
}

// parseProto returns the fields of a Protocol Buffers message, named by their numbers. It
// stops at any wire type but the two that a gRPC status is made of.
func parseProto(text string) (n node) {
	const wireTypes, varintType, bytesType = 8, 0, 2
	message := bytes.NewBufferString(text)
	for {
		tag, errTag := binary.ReadUvarint(message)
		value, errValue := binary.ReadUvarint(message)
		field := node{name: fmt.Sprint(tag / wireTypes)}
		switch {
		case errTag != nil || errValue != nil:
			return n
		case tag%wireTypes == varintType:
			field.text = fmt.Sprint(int64(value))
		case tag%wireTypes == bytesType && value <= uint64(message.Len()):
			field.text = string(message.Next(int(value)))
		default:
			return n
		}
		n.children = append(n.children, field)
	}
}
