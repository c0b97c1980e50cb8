package admit

// A list holds seats in order, through their own links, so that queueing and
// leaving take constant time and no memory. A seat is in one list at most.
type list struct {
	first, last *Seat
	len         int
}

func (l *list) pushBack(s *Seat) { l.insert(s, l.last, nil) }

func (l *list) pushFront(s *Seat) { l.insert(s, nil, l.first) }

func (l *list) insert(s, prev, next *Seat) {
	s.list, s.prev, s.next = l, prev, next
	if prev == nil {
		l.first = s
	} else {
		prev.next = s
	}
	if next == nil {
		l.last = s
	} else {
		next.prev = s
	}
	l.len++
}

// unlink takes s out of its list, if it is in one.
func (s *Seat) unlink() {
	l := s.list
	if l == nil {
		return
	}
	if s.prev == nil {
		l.first = s.next
	} else {
		s.prev.next = s.next
	}
	if s.next == nil {
		l.last = s.prev
	} else {
		s.next.prev = s.prev
	}
	l.len--
	s.list, s.prev, s.next = nil, nil, nil
}

// all yields each seat, which may be unlinked meanwhile.
func (l *list) all(yield func(*Seat) bool) {
	for s := l.first; s != nil; {
		next := s.next
		if !yield(s) {
			return
		}
		s = next
	}
}
