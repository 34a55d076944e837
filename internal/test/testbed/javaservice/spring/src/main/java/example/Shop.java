package example;

import com.alibaba.csp.sentinel.EntryType;
import com.alibaba.csp.sentinel.SphU;
import com.alibaba.csp.sentinel.slots.block.BlockException;
import com.alibaba.csp.sentinel.slots.block.flow.FlowRule;
import com.alibaba.csp.sentinel.slots.block.flow.FlowRuleManager;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.annotation.Import;

/** Calls each of the URL-encoded names in shop.resources ten times a second, under a flow rule of its own. */
@EnableAutoConfiguration
@Import(Commands.class)
public class Shop {
    public static void main(String[] args) throws InterruptedException {
        List<String> resources = List.of(URLDecoder.decode(System.getProperty("shop.resources"), StandardCharsets.UTF_8).split(","));
        FlowRuleManager.loadRules(resources.stream().map(name -> new FlowRule(name).setCount(1000)).toList());
        SpringApplication application = new SpringApplication(Shop.class);
        application.setDefaultProperties(Map.of("server.address", "127.0.0.1", "server.port", System.getProperty("csp.sentinel.api.port")));
        application.run(args);
        while (true) {
            for (String resource : resources) {
                try {
                    SphU.entry(resource, EntryType.IN).exit();
                } catch (BlockException blocked) {
                    // Sentinel has counted it.
                }
            }
            Thread.sleep(100);
        }
    }
}
