package api

// Routes maps the pattern of each route to who may use it.
func (s *Server) Routes() map[string]string {
	all := map[string]string{}
	for _, r := range s.routes() {
		all[r.pattern] = []string{anyone: "anyone", users: "users", ownerOnly: "owner"}[r.audience]
	}
	return all
}
