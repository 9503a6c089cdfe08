package templates_test

import (
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

// rewritten is full of values that the server fills in, rewrites or drops.
const rewritten = `
	apiVersion: apps/v1
	kind: Deployment
	metadata: {name: "${metadata.name}", annotations: {}, creationTimestamp: "2020-01-01T00:00:00Z"}
	spec:
	  replicas: 0
	  paused: false
	  strategy: {}
	  selector: {matchLabels: {app: web}}
	  template:
	    metadata: {labels: {app: web}}
	    spec:
	      hostNetwork: false
	      imagePullSecrets: []
	      tolerations: [{key: spot, operator: Exists}]
	      volumes: [{name: settings, configMap: {name: web}}, {name: scratch, emptyDir: {sizeLimit: 1.5Gi}}]
	      containers:
	        - name: web
	          image: web
	          args: []
	          env:
	            - {name: EMPTY, value: ""}
	            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
	            - {name: CPUS, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1}}}
	          ports: [{containerPort: 80}]
	          readinessProbe: {httpGet: {port: 80}, initialDelaySeconds: 0}
	          resources: {requests: {cpu: 0.5, memory: 1024Mi}, limits: {cpu: 1000m}}
	---
	apiVersion: apps/v1
	kind: StatefulSet
	metadata: {name: "${metadata.name}"}
	spec:
	  replicas: 0
	  serviceName: web
	  selector: {matchLabels: {app: db}}
	  template:
	    metadata: {labels: {app: db}}
	    spec: {containers: [{name: db, image: db, resources: {limits: {cpu: 1}}}]}
	  volumeClaimTemplates:
	    - metadata: {name: data}
	      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 0.5Gi}}}
	---
	apiVersion: v1
	kind: Service
	metadata: {name: "${metadata.name}"}
	spec: {type: NodePort, selector: {app: web}, ports: [{port: 80}]}
	---
	apiVersion: v1
	kind: Secret
	metadata: {name: "${metadata.name}"}
	data: {wrapped: "d3Jh\ncHBlZA==\n"}
	stringData: {token: "${spec.token}"}
	---
	apiVersion: networking.k8s.io/v1
	kind: NetworkPolicy
	metadata: {name: "${metadata.name}"}
	spec: {podSelector: {}, ingress: [{ports: [{port: 80}]}], egress: []}
	---
	apiVersion: v1
	kind: ServiceAccount
	metadata: {name: "${metadata.name}"}
	---
	apiVersion: rbac.authorization.k8s.io/v1
	kind: RoleBinding
	metadata: {name: "${metadata.name}"}
	roleRef: {kind: ClusterRole, name: view}
	subjects: [{kind: User, name: user1}]
	---
	apiVersion: templates.example.com/v1
	kind: Strict
	metadata: {name: "${metadata.name}"}
	spec: {text: hello}`

func TestNothingIsWrittenAtRestOrAfterARestart(t *testing.T) {
	s := newScene(t)
	op := s.start(appTemplate(rewritten))
	s.app("web", `{token: one}`)
	s.waitReady("web", "Applied")
	op.Settle()

	mark := op.Mark()
	s.Patch("App", s.key("web"), `metadata: {annotations: {poke: "1"}}`)
	s.Patch("Service", s.key("web"), `metadata: {labels: {team: blue}}`)
	s.Patch("Deployment", s.key("web"), `spec: {template: {spec: {imagePullSecrets: [{name: theirs}]}}}`)
	op.Settle()
	if writes := op.Since(mark).Writes().Except("apps/status", "events"); len(writes) > 0 {
		t.Errorf("want no child written, got:\n%s", writes)
	}
	s.WaitFor("Deployment", s.key("web"), func(o harness.Object) error { return o.CheckCondition("Available", "True", "") })
	s.waitReady("web", "Applied")
	op.Settle()

	mark = op.Mark()
	op.Restart()
	op.ExpectNoWrites(mark)

	// The same operator does write when there is a reason.
	s.app("web", `{token: two}`)
	s.WaitField("Secret", s.key("web"), "data.token", "dHdv")
	s.waitReady("web", "Applied")
	if writes := op.Since(mark).Writes().Except("apps/status", "events"); len(writes) != 1 {
		t.Errorf("want one write for the Secret, got:\n%s", writes)
	}
	s.Patch("Secret", s.key("web"), `stringData: {token: edited}`)
	s.WaitField("Secret", s.key("web"), "data.token", "dHdv")
	s.Patch("NetworkPolicy", s.key("web"), `spec: {egress: [{ports: [{port: 22}]}]}`)
	s.WaitField("NetworkPolicy", s.key("web"), "spec.egress", "")
}

func TestAnOwnerThatCannotHoldTheStatusDoesNotLoop(t *testing.T) {
	s := newScene(t)
	op := s.start(files{
		"watches.yaml": `
			- {group: templates.example.com, kind: Note, templates: text.yaml, status: {text: "${spec.text}"}}
			- {group: templates.example.com, kind: Strict, templates: text.yaml, status: {text: "${spec.text}"}}
			- {group: templates.example.com, kind: App, templates: text.yaml, manageStatus: false}`,
		"text.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: "${metadata.name}"}, data: {text: "${spec.text}"}}`,
	})
	for kind, name := range map[string]string{"Note": "note", "Strict": "strict", "App": "app"} {
		s.Applyf(`{apiVersion: templates.example.com/v1, kind: %s, metadata: {namespace: %s, name: %s}, spec: {text: a}}`, kind, s.ns, name)
		s.WaitField("ConfigMap", s.key(name), "data.text", "a")
		s.Patch(kind, s.key(name), `spec: {text: b}`)
		s.WaitField("ConfigMap", s.key(name), "data.text", "b")
	}
	op.Settle()
	op.ExpectNoWrites(op.Mark())
	s.expectFields(s.Get("App", s.key("app")), map[string]string{"status": ""})
}
