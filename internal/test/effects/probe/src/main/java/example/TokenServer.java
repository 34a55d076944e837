package example;

import com.alibaba.csp.sentinel.cluster.ClusterStateManager;
import com.alibaba.csp.sentinel.cluster.flow.rule.ClusterFlowRuleManager;
import com.alibaba.csp.sentinel.cluster.flow.rule.ClusterParamFlowRuleManager;
import com.alibaba.csp.sentinel.slots.block.flow.FlowRuleManager;
import com.alibaba.csp.sentinel.slots.block.flow.param.ParamFlowRuleManager;
import java.lang.reflect.Field;

/** Sentinel's embedded token server, for this process alone. It opens no port. */
final class TokenServer {
    static void takeTheLocalRules() throws Exception {
        Field mode = ClusterStateManager.class.getDeclaredField("mode");
        mode.setAccessible(true);
        mode.set(null, ClusterStateManager.CLUSTER_SERVER);
        ClusterFlowRuleManager.registerPropertyIfAbsent("default");
        ClusterFlowRuleManager.loadRules("default", FlowRuleManager.getRules());
        ClusterParamFlowRuleManager.registerPropertyIfAbsent("default");
        ClusterParamFlowRuleManager.loadRules("default", ParamFlowRuleManager.getRules());
    }
}
