package fetch

import (
	"errors"
	"strings"
)

// schemes says which of http and https may be used. The zero value allows both.
type schemes struct{ noHTTP, noHTTPS bool }

func (s schemes) allow(scheme string) bool {
	return scheme == "http" && !s.noHTTP || scheme == "https" && !s.noHTTPS
}

// parse applies a list of curl's --proto, such as "=https" or "-all,+https". Other
// protocols are never used, so what it says of them has no effect.
func (s *schemes) parse(list string) error {
	for item := range strings.SplitSeq(strings.ToLower(list), ",") {
		item = strings.TrimSpace(item)
		name := strings.TrimLeft(item, "+-=")
		if name == "" {
			return errors.New("takes a list of protocols, such as =https")
		}
		if item[0] == '=' {
			*s = schemes{true, true}
		}
		if name == "http" || name == "all" {
			s.noHTTP = item[0] == '-'
		}
		if name == "https" || name == "all" {
			s.noHTTPS = item[0] == '-'
		}
	}
	return nil
}
