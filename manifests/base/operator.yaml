---
apiVersion: v1
kind: Namespace
metadata:
  name: knockon-system
  labels:
    app.kubernetes.io/name: knockon
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
    pod-security.kubernetes.io/audit: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: knockon
  namespace: knockon-system
  labels: {app.kubernetes.io/name: knockon, app.kubernetes.io/instance: knockon}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: knockon
  labels: {app.kubernetes.io/name: knockon, app.kubernetes.io/instance: knockon}
rules:
  - apiGroups: [""]
    resources: [limitranges, namespaces, resourcequotas]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [projectdefinitions.knockon.dev]
    verbs: [get]
  - apiGroups: [knockon.dev]
    resources: [projectdefinitions]
    verbs: [get, list, watch, patch]
  - apiGroups: [knockon.dev]
    resources: [projectdefinitions/status, projectquotas/status]
    verbs: [patch]
  - apiGroups: [knockon.dev]
    resources: [projectquotas]
    verbs: [list, watch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [admin, edit, view]
    verbs: [get, bind]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [user.openshift.io]
    resources: [groups]
    verbs: [list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: knockon
  labels: {app.kubernetes.io/name: knockon, app.kubernetes.io/instance: knockon}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: knockon
subjects:
  - kind: ServiceAccount
    name: knockon
    namespace: knockon-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: knockon
  namespace: default
  labels: {app.kubernetes.io/name: knockon, app.kubernetes.io/instance: knockon}
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: knockon
  namespace: default
  labels: {app.kubernetes.io/name: knockon, app.kubernetes.io/instance: knockon}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: knockon
subjects:
  - kind: ServiceAccount
    name: knockon
    namespace: knockon-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: knockon
  namespace: knockon-system
  labels: {app.kubernetes.io/name: knockon, app.kubernetes.io/instance: knockon}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [knockon]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: knockon
  namespace: knockon-system
  labels: {app.kubernetes.io/name: knockon, app.kubernetes.io/instance: knockon}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: knockon
subjects:
  - kind: ServiceAccount
    name: knockon
    namespace: knockon-system
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: knockon
  namespace: knockon-system
  labels: {app.kubernetes.io/name: knockon, app.kubernetes.io/instance: knockon}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: knockon, app.kubernetes.io/instance: knockon}
  template:
    metadata:
      labels: {app.kubernetes.io/name: knockon, app.kubernetes.io/instance: knockon}
    spec:
      serviceAccountName: knockon
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      # No user ID: OpenShift assigns one, and elsewhere the image's applies.
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: knockon, app.kubernetes.io/instance: knockon}
      containers:
        - name: knockon
          image: knockon:latest
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --leader-elect
            - --metrics-bind-address=:8080
            - --health-probe-bind-address=:8081
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef:
                  resource: limits.memory
                  divisor: "1"
          ports:
            - name: metrics
              containerPort: 8080
            - name: probes
              containerPort: 8081
          livenessProbe:
            httpGet:
              path: /healthz
              port: probes
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: probes
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
            limits:
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: knockon
  namespace: knockon-system
  labels: {app.kubernetes.io/name: knockon, app.kubernetes.io/instance: knockon}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: knockon, app.kubernetes.io/instance: knockon}
