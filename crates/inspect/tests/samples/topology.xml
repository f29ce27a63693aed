<system version="1">
  <cpu numaid="0" affinity="0000ffff">
    <pci busid="0000:a0:00.0" class="0x060400" link_speed="16.0 GT/s PCIe" link_width="16">
      <pci busid="0000:00:00.0" class="0x030200" link_speed="16.0 GT/s PCIe" link_width="16">
        <gpu dev="0" sm="80">
          <nvlink target="0000:01:00.0" count="1" tclass="0x030200"/>
          <nvlink target="0000:02:00.0" count="4" tclass="0x030200"/>
          <nvlink target="0000:03:00.0" count="4" tclass="0x030200"/>
        </gpu>
      </pci>
      <pci busid="0000:01:00.0" class="0x030200" link_speed="16.0 GT/s PCIe" link_width="16">
        <gpu dev="1" sm="80">
          <nvlink target="0000:00:00.0" count="1" tclass="0x030200"/>
          <nvlink target="0000:02:00.0" count="4" tclass="0x030200"/>
          <nvlink target="0000:03:00.0" count="4" tclass="0x030200"/>
        </gpu>
      </pci>
      <pci busid="0000:a4:00.0" class="0x020700" link_speed="16.0 GT/s PCIe" link_width="8">
        <nic><net name="mlx5_0" speed="100000"/></nic>
      </pci>
    </pci>
  </cpu>
  <cpu numaid="1" affinity="ffff0000">
    <pci busid="0000:02:00.0" class="0x030200" link_speed="16.0 GT/s PCIe" link_width="16">
      <gpu dev="2" sm="80"/>
    </pci>
    <pci busid="0000:03:00.0" class="0x030200" link_speed="16.0 GT/s PCIe" link_width="16">
      <gpu dev="3" sm="80"/>
    </pci>
    <pci busid="0000:b1:00.0" class="0x020000" link_speed="8.0 GT/s PCIe" link_width="16">
      <nic><net name="mlx5_1" speed="50000"/></nic>
    </pci>
    <nic><net name="eth0" speed="10000"/></nic>
  </cpu>
</system>
