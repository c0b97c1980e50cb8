package limit

// A ColdStart lets only a few sends go until a reply has shown what quotas the server has.
// It is for servers whose first answer takes long.
type ColdStart struct{ nextAt Time }

// Next says when another send may go.
func (c *ColdStart) Next() Hold {
	return Hold{Until: c.nextAt, Cause: Cause{Kind: ByColdStart}}
}

// Sent records a send. One that went against the hold takes no slot.
func (c *ColdStart) Sent(s *Send) {
	if s.At >= c.nextAt {
		c.nextAt = max(c.nextAt, s.At.Add(-(coldSends-1)*coldGap)).Add(coldGap)
	}
}
